#pragma once

#include <graft/ops/linear_algebra.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/pattern/rewriter.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>

namespace graft::lower::expansions {

/// A value with a label of an Einsum equation for each axis.
struct labelled_value {
  ir::value* value;
  std::string labels;

  [[nodiscard]] bool has(char label) const { return labels.find(label) != std::string::npos; }
  [[nodiscard]] const dim& extent(char label) const { return (*value->info.shape)[labels.find(label)]; }

  /// In this order, with an axis of size 1 for each label that it lacks.
  [[nodiscard]] ir::value* arranged(pattern::rewriter& builder, const std::string& wanted) const {
    ints order;
    ints added;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (has(wanted[i])) {
        order.push_back(to_int(labels.find(wanted[i])));
      } else {
        added.push_back(to_int(i));
      }
    }
    ir::value* moved =
        std::ranges::is_sorted(order) ? value : builder.add<ops::transpose>({value}, attr<"perm"> = order);
    return added.empty() ? moved
                         : builder.add<ops::unsqueeze>({moved, builder.constant(tensor::list(added))});
  }
};

/// An Einsum of two operands as a MatMul. The last label that each has to itself makes the rows or the
/// columns, and the output's others are batch axes. Null for a diagonal, a sum within one operand, or a sum
/// over several axes of unknown size.
inline ir::value* einsum_as_matmul(pattern::rewriter& builder, ir::value* left, ir::value* right,
                                   std::string_view spelled) {
  if (!left->info.shape || !right->info.shape) return nullptr;
  const ops::detail::einsum_equation equation{spelled, std::array{*left->info.rank(), *right->info.rank()}};
  const labelled_value a{left, equation.inputs[0]};
  const labelled_value b{right, equation.inputs[1]};
  const std::string& kept = equation.output;

  std::string summed;
  dim depth = 1;
  for (const char label : a.labels + b.labels) {
    if (a.labels.find(label) != a.labels.rfind(label) || b.labels.find(label) != b.labels.rfind(label))
      return nullptr;
    if ((kept + summed).find(label) != std::string::npos) continue;
    if (!a.has(label) || !b.has(label) || !same(a.extent(label), b.extent(label))) return nullptr;
    summed += label;
    depth = depth * a.extent(label);
  }
  if (summed.empty() || (summed.size() > 1 && (!depth.is_number() || depth.number() == 0))) return nullptr;

  // Punctuation stands for a label that is not there.
  char row = '[';
  char column = ']';
  for (const char label : kept) {
    if (!b.has(label)) row = label;
    if (!a.has(label)) column = label;
  }
  std::string batch = kept;
  std::erase_if(batch, [&](char label) { return label == row || label == column; });
  const auto matrices = [&](const labelled_value& operand, char own) {
    // The leading axes that an operand lacks are left to broadcasting, so that a matrix of weights stays one.
    const std::string outer =
        std::string{std::ranges::find_if(batch, [&](char label) { return operand.has(label); }),
                    batch.end()} +
        own;
    ir::value* all = operand.arranged(builder, outer + summed);
    if (summed.size() == 1) return all;
    ints target(outer.size(), 0);
    target.push_back(depth.number());
    return builder.add<ops::reshape>({all, builder.constant(tensor::list(target))});
  };
  ir::value* columns = matrices(b, column);
  ints swap = ops::detail::first_integers(*columns->info.rank());
  std::swap(swap[swap.size() - 2], swap.back());
  labelled_value product{builder.add<ops::matmul>(
                             {matrices(a, row), builder.add<ops::transpose>({columns}, attr<"perm"> = swap)}),
                         batch + row + column};

  for (const char absent : {']', '['}) {
    if (!product.has(absent)) continue;
    const std::size_t axis = product.labels.find(absent);
    product.value =
        builder.add<ops::squeeze>({product.value, builder.constant(tensor::list(ints{to_int(axis)}))});
    product.labels.erase(axis, 1);
  }
  return product.arranged(builder, kept);
}

}  // namespace graft::lower::expansions
