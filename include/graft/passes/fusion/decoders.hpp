#pragma once

#include <graft/ops/attention.hpp>
#include <graft/ops/internal/fused_attention.hpp>
#include <graft/ops/internal/fused_rotation.hpp>
#include <graft/passes/detail/rule_sets.hpp>
#include <graft/passes/fusion/detail/head_trace.hpp>
#include <graft/passes/fusion/detail/standard_attention.hpp>
#include <graft/rules/detail/common.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

// What language models put around their attention.
namespace graft::passes {
namespace detail::decoder_fusions {

using namespace catalogue::detail;

// The rotary position embedding.

inline constexpr auto cosines = value<"cosines">;
inline constexpr auto sines = value<"sines">;
inline constexpr auto moves = one_of<"moves", ops::transpose, ops::reshape, ops::split>;
inline constexpr auto heads = value<"heads">.of<types::float32>();
inline constexpr auto front = value<"front">;
inline constexpr auto back = value<"back">;

constexpr auto sliced(term auto source, term auto from, term auto to, term auto along) {
  return slice(source, from, to, along, optional(list<1>));
}

/// Given that the one starts at 0 and the other at `middle`.
inline bool are_halves(const value_info& whole, const value_info& first, const value_info& second,
                       const ints& middle) {
  return whole.rank() > 0U && same_shape(first, second) && middle.size() == 1 && middle[0] > 0 &&
         same(first.shape->back(), middle[0]) && same(whole.shape->back(), 2 * middle[0]);
}

inline bool is_last_axis(const value_info& v, std::int64_t index) {
  return v.rank() && normalize_axis(index, *v.rank()) + 1 == *v.rank();
}

inline constexpr auto example_heads =
    transpose(reshape(shaped<2, 3, 8>, list<2, 3, 2, 4>), attr<"perm"> = list<0, 2, 1, 3>);

inline constexpr auto rotation =
    rule<"fuse_rotation">((heads = shared(through<is_readable>(moves, x))) * cosines +
                              concat(-(back = sliced(heads, a, b, axes)),
                                     front = sliced(heads, list<0>, c, w), attr<"axis"> = axis) *
                                  sines,
                          op<ops::fused_rotation>(x, cosines, sines, attr<"view"> = apply<view_of>(moves, x)))
        .when<are_halves>(heads, front, back, a)
        .when<is_last_axis>(heads, axis)
        .approximate()
        .example(y * shaped<3, 4> + concat(-slice(y, list<2>, list<4>, list<3>),
                                           slice(y, list<0>, list<2>, list<3>), attr<"axis"> = lit<-1>) *
                                        shaped<2, 1, 3, 4>,
                 y = example_heads);

// Grouped-query attention.

inline constexpr auto keys = value<"keys">;
inline constexpr auto vals = value<"values">;
inline constexpr auto key_steps = one_of<"key_steps", ops::reshape, ops::unsqueeze, ops::expand, ops::mul>;
inline constexpr auto value_steps = one_of<"value_steps", ops::reshape, ops::unsqueeze, ops::expand>;
inline constexpr auto key_view = attr_value<"key_view">;
inline constexpr auto value_view = attr_value<"value_view">;
inline constexpr auto scale = attr_value<"scale">;

/// How often a chain repeats each head of [batch, heads, tokens, size], and what it multiplies them by.
struct repetition {
  std::int64_t times = 0;
  float factor = 1;

  repetition(path steps, const value_info& source) {
    std::vector<const symbolic_shape *> shapes;
    for (ir::value * const& step : steps) {
      const bool scales = step->producer()->is<ops::mul>();
      require(step->info.shape && (!scales || is_readable({&step, 1})), "no repetition");
      if (scales) factor *= traced({&step, 1}, source).factor;
      if (!scales) shapes.push_back(&*step->info.shape);
    }
    require(source.rank() == 4 && shapes.size() == 3 && shapes[1]->size() == 5 && (*shapes[1])[2].is_number(),
            "no repetition");
    const symbolic_shape& s = *source.shape;
    times = (*shapes[1])[2].number();
    require(same(*shapes[2], symbolic_shape{s[0], s[1], 1, s[2], s[3]}) &&
                same(*shapes[1], symbolic_shape{s[0], s[1], times, s[2], s[3]}) &&
                same(*shapes[0], symbolic_shape{s[0], s[1] * times, s[2], s[3]}) && times > 1,
            "no repetition");
  }
};

inline bool has_no_grids(const ir::value& attended) {
  return !attended.producer()->attribute<ops::fused_attention, "grids">();
}

inline bool keeps_heads(const ints& view) {
  const auto parsed = ops::detail::head_view::parse(view);
  return parsed.heads == 0 && parsed.order.size() == 4 && parsed.order[1] == 1;
}

inline std::optional<std::int64_t> group_of(path to_keys, const value_info& k, path to_values,
                                            const value_info& v) {
  const std::int64_t times = repetition{to_keys, k}.times;
  return times == repetition{to_values, v}.times ? std::optional{times} : std::nullopt;
}

inline float rescaled(float own, path to_keys, const value_info& k) {
  return own * repetition{to_keys, k}.factor;
}

constexpr auto repeated(term auto source) {
  return reshape(expand(unsqueeze(source, list<2>), list<1, 2, 3, 5, 4>), list<1, 6, 5, 4>);
}

constexpr auto example_attention(term auto k, term auto v, auto... more) {
  return op<ops::fused_attention>(shaped<1, 6, 2, 4>, k, v, attr<"query_view"> = list<0, 0, 0, 0, 1, 2, 3>,
                                  attr<"key_view"> = list<0, 0, 0, 0, 1, 3, 2>,
                                  attr<"value_view"> = list<0, 0, 0, 0, 1, 2, 3>,
                                  attr<"perm"> = list<0, 1, 2, 3>, more...);
}

inline constexpr auto groups =
    rule<"share_heads">(
        y = op<ops::fused_attention>(x, shared(through(key_steps, keys)), shared(through(value_steps, vals)),
                                     rest, attr<"key_view"> = key_view, attr<"value_view"> = value_view,
                                     attr<"scale"> = scale, attr<"group"> = lit<1>),
        amend(y, input<"key"> = keys, input<"value"> = vals,
              attr<"group"> = apply<group_of>(key_steps, keys, value_steps, vals),
              attr<"scale"> = apply<rescaled>(scale, key_steps, keys)))
        .when<has_no_grids>(y)
        .when<keeps_heads>(key_view)
        .when<keeps_heads>(value_view)
        .approximate()
        .example(example_attention(repeated(shaped<1, 2, 5, 4>) * lit<0.5>, repeated(shaped<1, 2, 5, 4>)));

// A mask that is cut to the length of the keys, in each layer again.

inline bool ends_at_keys(const value_info& end, const value_info& k, const ints& view, const value_info& mask,
                         const ints& along) {
  const std::optional<std::vector<dim>> ends = end.followed();
  return k.shape && ends && ends->size() == 1 && along.size() == 1 && is_last_axis(mask, along[0]) &&
         same(ends->front(), ops::detail::head_view::parse(view).shape_in(*k.shape).back());
}

inline constexpr auto whole_bias =
    rule<"trim_bias">(
        y = op<ops::fused_attention>(x, keys, vals, shared(sliced(z, list<0>, result, axes)), rest,
                                     attr<"key_view"> = key_view, attr<"trimmed"> = word<"none">),
        amend(y, input<"bias"> = z, attr<"trimmed"> = word<"bias">))
        .when<ends_at_keys>(result, keys, key_view, z, axes)
        .example(example_attention(shaped<1, 6, 5, 4>, shaped<1, 6, 5, 4>,
                                   slice(shaped<2, 7>, list<0>, list<5>, list<1>)));

// The standard operator.

inline constexpr auto layer = node_of<ops::attention, "layer">;

inline constexpr auto standard =
    rule<"fuse_standard_attention">(layer, apply<as_fused_attention>(layer))
        .for_finite_inputs()
        .example(op<ops::attention>(shaped<2, 3, 8>, shaped<2, 3, 4>, shaped<2, 3, 6>,
                                    typed<element_type::boolean, 3, 4>, shaped<2, 2, 2, 2>,
                                    shaped<2, 2, 2, 3>, attr<"q_num_heads"> = lit<4>,
                                    attr<"kv_num_heads"> = lit<2>, attr<"is_causal"> = lit<true>));

}  // namespace detail::decoder_fusions

template <>
inline constexpr auto detail::fusion_set<"decoders"> = [] {
  using namespace detail::decoder_fusions;
  return pattern::rules(rotation, groups, whole_bias, standard);
}();

}  // namespace graft::passes
