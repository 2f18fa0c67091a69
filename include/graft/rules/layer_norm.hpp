#pragma once

#include <graft/ops/normalization.hpp>
#include <graft/ops/reduction.hpp>
#include <graft/rules/detail/common.hpp>

#include <algorithm>
#include <optional>
#include <span>

namespace graft::catalogue {
namespace detail {

// The bare normalization is recognized first, with a scale of 1. Its scale and shift then fold in like any
// other.

inline constexpr auto epsilon = constant<"epsilon">;

/// The axis, counted from the end, from which `reduced` is all the axes that are left.
inline std::optional<std::int64_t> first_of_trailing(const ints& reduced, const value_info& v) {
  if (!v.shape || reduced.empty()) return std::nullopt;
  std::vector<char> is_reduced(v.shape->size());
  for (const std::int64_t position : reduced) is_reduced[normalize_axis(position, is_reduced.size())] = 1;
  if (!std::is_sorted(is_reduced.begin(), is_reduced.end())) return std::nullopt;
  return -std::count(is_reduced.begin(), is_reduced.end(), 1);
}

inline std::optional<extents> normalized_shape(const value_info& v, std::int64_t first) {
  return v.shape ? to_extents(std::span{*v.shape}.subspan(normalize_axis(first, v.shape->size())))
                 : std::nullopt;
}

inline std::optional<tensor> unit_scale(const value_info& v, std::int64_t first) {
  constexpr std::size_t largest = 1U << 24U;
  const std::optional<extents> shape = normalized_shape(v, first);
  if (!shape || element_count(*shape) > largest) return std::nullopt;
  return tensor::of(*shape, floats(element_count(*shape), 1));
}

inline std::optional<float> only_element(const tensor& t) {
  return t.size() == 1 ? std::optional{t.item<float>()} : std::nullopt;
}

/// `t` without the axes of 1 in front, if it then broadcasts to `scale`, as a norm's parameters have to.
inline std::optional<tensor> shaped_like(const tensor& t, const tensor& scale) {
  extents shape = t.shape();
  while (shape.size() > scale.rank() && shape[0] == 1) shape.erase(shape.begin());
  const bool fits =
      same(broadcast(to_symbolic(shape), to_symbolic(scale.shape())), to_symbolic(scale.shape()));
  return fits ? std::optional{t.reshaped(shape)} : std::nullopt;
}

inline tensor zeros_unless_given(const tensor& shift, const tensor& scale) {
  return shift ? shift : tensor::of(scale.shape(), floats(scale.size())).converted(scale.type());
}

/// v / √(mean(v²) + ε). The patterns do not mention `keepdims`, so it has to be on.
constexpr auto over_rms(term auto v) {
  const auto rms = sqrt(reduce_mean(either(pow(v, lit<2>), v * v), axes) + epsilon);
  return either(v / rms, v * either(reciprocal(rms), lit<1> / rms));
}

inline constexpr auto first_axis = apply<first_of_trailing>(axes, x);
inline constexpr auto ones = apply<unit_scale>(x, first_axis);
inline constexpr auto norm_epsilon = attr<"epsilon"> = apply<only_element>(epsilon);
inline constexpr auto fitted = apply<shaped_like>(c, w);

inline constexpr auto recognize_layer_norm =
    rule<"recognize_layer_norm">(over_rms(x - reduce_mean(x, axes)),
                                 layer_normalization(x, ones, attr<"axis"> = first_axis, norm_epsilon))
        .when<is_float32>(x)
        .approximate();

inline constexpr auto recognize_rms_norm =
    rule<"recognize_rms_norm">(over_rms(x),
                               rms_normalization(x, ones, attr<"axis"> = first_axis, norm_epsilon))
        .when<is_float32>(x)
        .approximate();

inline constexpr auto fold_scale_into_layer_norm =
    rule<"fold_scale_into_layer_norm">(layer_normalization(x, w, others) * c,
                                       layer_normalization(x, w * fitted, others))
        .approximate();

inline constexpr auto fold_shift_into_layer_norm =
    rule<"fold_shift_into_layer_norm">(
        layer_normalization(x, w, optional(b), others) + c,
        layer_normalization(x, w, apply<zeros_unless_given>(b, w) + fitted, others))
        .when<is_moderate>(b)
        .approximate();

inline bool same_type(const value_info& u, const value_info& v) { return u.type == v.type; }

/// A scale that is wider than the input is applied at the input's precision, which `c` was not.
inline constexpr auto fold_scale_into_rms_norm =
    rule<"fold_scale_into_rms_norm">(rms_normalization(x, w, others) * c,
                                     rms_normalization(x, w * fitted, others))
        .when<same_type>(x, w)
        .approximate();

inline constexpr auto layer_norm_rules =
    rules(recognize_layer_norm, recognize_rms_norm, fold_scale_into_layer_norm, fold_shift_into_layer_norm,
          fold_scale_into_rms_norm);

}  // namespace detail

using detail::layer_norm_rules;

}  // namespace graft::catalogue
