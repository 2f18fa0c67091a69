#pragma once

#include <graft/ops/movement.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/rules/detail/common.hpp>

#include <algorithm>
#include <optional>
#include <span>

namespace graft::catalogue {
namespace detail {

inline constexpr auto p = attr_value<"p">;
inline constexpr auto q = attr_value<"q">;

inline ints compose(const ints& first, ints second) {
  require(first.size() == second.size(), "the permutations differ in length");
  for (std::int64_t& source : second) source = first[normalize_axis(source, first.size())];
  return second;
}

inline bool is_in_order(const ints& perm) { return std::is_sorted(perm.begin(), perm.end()); }
inline bool is_absent(const std::optional<ints>& perm) { return !perm; }

/// Without `perm`, Transpose reverses the axes. Saying so lets equal Transposes merge.
inline constexpr auto spell_out_permutation =
    rule<"spell_out_permutation">(y = transpose(x, attr<"perm"> = p), amend(y, attr<"perm"> = p))
        .when<is_absent>(p);

inline constexpr auto remove_idle_transpose =
    rule<"remove_idle_transpose">(transpose(x, attr<"perm"> = p), x).when<is_in_order>(p);

inline constexpr auto merge_transposes =
    rule<"merge_transposes">(transpose(shared(transpose(x, attr<"perm"> = p)), attr<"perm"> = q),
                             transpose(x, attr<"perm"> = apply<compose>(p, q)));

/// The permutation of `from` that gives `to`, if the reshapes around `perm` only regroup axes that it leaves
/// in front.
inline std::optional<ints> across_batch_axes(const ints& perm, const value_info& from,
                                             const value_info& grouped, const value_info& to) {
  std::size_t fixed = 0;
  while (fixed < perm.size() && perm[fixed] == to_int(fixed)) ++fixed;
  const std::size_t moved = perm.size() - fixed;
  if (!from.shape || !grouped.shape || !to.shape || from.shape->size() < moved) return std::nullopt;
  if (!same(std::span{*from.shape}.last(moved), std::span{*grouped.shape}.last(moved))) return std::nullopt;

  const std::size_t batch = from.shape->size() - moved;
  ints whole;
  symbolic_shape permuted;
  for (std::size_t i = 0; i < from.shape->size(); ++i) {
    whole.push_back(i < batch ? to_int(i) : perm[fixed + i - batch] - to_int(fixed) + to_int(batch));
    permuted.push_back((*from.shape)[normalize_axis(whole.back(), from.shape->size())]);
  }
  return same(permuted, *to.shape) ? std::optional{whole} : std::nullopt;
}

/// Exporters flatten the batch axes to transpose the keys of attention, and then restore them.
inline constexpr auto transpose_without_reshapes = rule<"transpose_without_reshapes">(
    result = reshape(transpose(y = reshape(x, value<"flat">, other_attributes<"how">), attr<"perm"> = p), z,
                     others),
    transpose(x, attr<"perm"> = apply<across_batch_axes>(p, x, y, result)));

/// A scale moves toward the weights that can absorb it, as that of attention does into the query's.
inline constexpr auto scale_before_transpose =
    rule<"scale_before_transpose">(transpose(x, others) * c, transpose(x * apply<as_scalar>(c), others))
        .when<has_one_element>(c);

inline constexpr auto transpose_rules = rules(spell_out_permutation, remove_idle_transpose, merge_transposes,
                                              transpose_without_reshapes, scale_before_transpose);

}  // namespace detail

using detail::transpose_rules;

}  // namespace graft::catalogue
