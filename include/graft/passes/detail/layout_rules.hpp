#pragma once

#include <graft/ops/conversion.hpp>
#include <graft/ops/integer_products.hpp>
#include <graft/ops/normalization.hpp>
#include <graft/ops/quantization.hpp>
#include <graft/passes/channels_last.hpp>
#include <graft/passes/detail/channel_shuffle.hpp>
#include <graft/passes/detail/standardized.hpp>
#include <graft/passes/detail/volume_conv.hpp>
#include <graft/passes/subgraph_rewrite.hpp>
#include <graft/rules/layer_norm.hpp>
#include <graft/rules/transpose.hpp>

namespace graft::catalogue::detail::layout {

/// The axes of size 1 in the order of a Transpose, as its operand has them, or with `after` its result.
/// Nothing unless there are some, and the others keep their order.
inline std::optional<ints> unit_axes(const value_info& v, const ints& perm, bool after) {
  if (!v.shape) return std::nullopt;
  ints units;
  ints others_in_order;
  for (std::size_t position = 0; position < perm.size(); ++position) {
    const bool is_unit = same((*v.shape)[to_size(perm[position])], 1);
    (is_unit ? units : others_in_order).push_back(is_unit && after ? to_int(position) : perm[position]);
  }
  return !units.empty() && is_in_order(others_in_order) ? std::optional{units} : std::nullopt;
}

/// A Transpose that moves only axes of size 1, such as that of a pooled image, moves no element.
inline constexpr auto reshape_for_transpose =
    rule<"reshape_for_transpose">(
        transpose(x, attr<"perm"> = p),
        unsqueeze(squeeze(x, apply<unit_axes>(x, p, lit<false>)), apply<unit_axes>(x, p, lit<true>)))
        .last();

/// Whether these are all the axes between the first and the last.
inline bool are_inner_axes(ints listed, const value_info& v) {
  if (v.rank() != listed.size() + 2 || listed.empty()) return false;
  for (std::int64_t& one : listed) one = to_int(normalize_axis(one, *v.rank())) - 1;
  std::ranges::sort(listed);
  return listed == ops::detail::first_integers(listed.size());
}

inline ir::value* standardized_channels(rewriter& builder, ir::value* images, float added) {
  return passes::detail::standardized(builder, images, nullptr, 1, added);
}

/// An instance norm that is spelled out, once its channels come last.
inline constexpr auto recognize_instance_norm =
    rule<"recognize_instance_norm">(over_rms(x32 - reduce_mean(x, axes)),
                                    apply<standardized_channels>(x, apply<only_element>(epsilon)))
        .when<are_inner_axes>(axes, x)
        .approximate()
        .example(x = shaped<2, 5, 3>, axes = list<1>, epsilon = lit<0.001>);

/// A number for each group, as one for each channel.
inline std::optional<tensor> for_each_channel(const tensor& by_group, std::int64_t channels) {
  const floats given = by_group.to_vector<float>();
  if (given.empty() || channels == 0 || to_size(channels) % given.size() != 0) return std::nullopt;
  floats all(to_size(channels));
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = given[i / (all.size() / given.size())];
  return tensor::list(all);
}

inline std::int64_t length_of(const tensor& list) { return to_int(list.size()); }

/// PyTorch writes a group norm as an instance norm of the groups.
inline constexpr auto recognize_group_norm =
    rule<"recognize_group_norm">(
        result = reshape(op<ops::instance_normalization>(
                             value<"groups">.shaped<"n", any, any>() =
                                 reshape(x32.shaped<"n", "c", any, any_axes>(), y, other_attributes<"how">),
                             a, b, attr<"epsilon"> = attr_value<"added">),
                         z, others),
        op<ops::group_normalization>(
            x, apply<for_each_channel>(a, extent<"c">), apply<for_each_channel>(b, extent<"c">),
            attr<"epsilon"> = attr_value<"added">, attr<"num_groups"> = apply<length_of>(a)))
        .when<same_shape>(x, result)
        .approximate()
        .example(x = shaped<2, 6, 5>, y = list<2, 3, 10>, z = list<2, 6, 5>);

inline tensor unit_step() { return tensor::scalar(1.0F); }

/// Scales of 1 for these zero points, which may be omitted.
inline tensor ones_for(const tensor& zeros) {
  return zeros ? tensor::of(zeros.shape(), floats(zeros.size(), 1)) : unit_step();
}

inline constexpr auto x_zero = value<"x_zero">.of_rank<0>();
inline constexpr auto sums = value<"sums">;

/// Dynamic quantization's spelling, as the one that has integer kernels.
inline constexpr auto conv_integer_as_qdq =
    rule<"conv_integer_as_qdq">(
        cast(sums = op<ops::conv_integer>(x, w, optional(x_zero), optional(b)), into<element_type::float32>),
        amend<ops::conv>(sums, dequantize_linear(x, apply<unit_step>(), x_zero),
                         dequantize_linear(w, apply<ones_for>(b), b, attr<"axis"> = lit<0>)))
        .approximate()
        .example(x = typed<element_type::uint8, 1, 2, 4, 4>, w = typed<element_type::int8, 3, 2, 2, 2>);

}  // namespace graft::catalogue::detail::layout

template <class>
graft::pattern::rule_table graft::passes::layout_rules() {
  using namespace catalogue::detail::layout;
  return pattern::rules(reshape_for_transpose, recognize_instance_norm);
}

template <class>
graft::pattern::rule_table graft::passes::channels_first_rules() {
  using namespace catalogue::detail::layout;
  return pattern::rules(recognize_group_norm, conv_integer_as_qdq, volume_conv_by_planes,
                        channel_shuffle_rules);
}
