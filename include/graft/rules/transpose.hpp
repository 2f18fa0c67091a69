#pragma once

#include <graft/rules/common.hpp>

#include <algorithm>
#include <optional>

namespace graft::catalogue {
namespace detail {

inline constexpr auto p = attr_value<"p">;
inline constexpr auto q = attr_value<"q">;

inline std::optional<ints> reversed_axes(const value_info& v) {
  if (!v.shape) return std::nullopt;
  ints perm;
  for (std::size_t i = v.shape->size(); i-- > 0;) perm.push_back(to_int(i));
  return perm;
}

inline ints compose(const ints& first, ints second) {
  require(first.size() == second.size(), "the permutations differ in length");
  for (std::int64_t& source : second) source = first[normalize_axis(source, first.size())];
  return second;
}

inline bool is_in_order(const ints& perm) { return std::is_sorted(perm.begin(), perm.end()); }
inline bool has_axes(const value_info& v) { return v.rank() > 0; }

/// Without `perm`, Transpose reverses the axes. Saying so lets the other rules read it.
inline constexpr auto spell_out_permutation =
    rule<"spell_out_permutation">(transpose(x), transpose(x, attr<"perm"> = apply<reversed_axes>(x)))
        .when<has_axes>(x);

inline constexpr auto remove_idle_transpose =
    rule<"remove_idle_transpose">(transpose(x, attr<"perm"> = p), x).when<is_in_order>(p);

inline constexpr auto merge_transposes =
    rule<"merge_transposes">(transpose(shared(transpose(x, attr<"perm"> = p)), attr<"perm"> = q),
                             transpose(x, attr<"perm"> = apply<compose>(p, q)));

/// A scale moves toward the weights that can absorb it, as that of attention does into the query's.
inline constexpr auto scale_before_transpose =
    rule<"scale_before_transpose">(transpose(x, others) * c, transpose(x* apply<as_scalar>(c), others))
        .when<has_one_element>(c);

inline constexpr auto transpose_rules =
    rules(spell_out_permutation, remove_idle_transpose, merge_transposes, scale_before_transpose);

}  // namespace detail

using detail::transpose_rules;

}  // namespace graft::catalogue
