#pragma once

#include <graft/ops/indexing.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/rules/common.hpp>

#include <optional>
#include <vector>

namespace graft::catalogue {
namespace detail {

inline std::vector<ir::value *> computed_now(rewriter& builder, const ir::node& node) {
  return builder.fold(node);
}

/// The driver caps growth, so Tile, Expand and their like fold only while small, and a tied weight stays
/// tied.
inline constexpr auto fold_constants =
    rule<"fold_constants">(n, apply<computed_now>(n)).example(x * (a + b)).example(x + transpose(a));

inline std::optional<tensor> inferred_contents(const ir::node& node) {
  if (node.output_count() != 1 || !node.op().is(trait::pure) || !node.output().info.contents)
    return std::nullopt;
  const value_info& info = node.output().info;
  const std::optional<ints> numbers = to_extents(*info.contents);
  const std::optional<extents> shape = info.fixed_shape();
  return numbers && shape ? std::optional{tensor::of(*shape, *numbers).converted(info.type)} : std::nullopt;
}

/// Sizes that are fixed are constants, even those of a tensor whose other sizes are not.
inline constexpr auto fold_shape_arithmetic = rule<"fold_shape_arithmetic">(n, apply<inferred_contents>(n))
                                                  .example(gather(shape_of(x), list<1>), x = shaped<-1, 3>);

inline constexpr auto folding_rules = rules(fold_constants, fold_shape_arithmetic);

}  // namespace detail

using detail::folding_rules;

}  // namespace graft::catalogue
