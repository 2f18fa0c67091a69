#pragma once

#include <graft/ir/graph.hpp>

#include <cmath>
#include <limits>
#include <span>

namespace graft::detail {

/// Estimates the work of a run on the evaluator, in about nanoseconds. Unlike a clock, it gives the same
/// figure every time, so a check that goes by it makes the same runs on every machine.
class work_meter {
 public:
  static constexpr double unlimited = std::numeric_limits<double>::max();

  /// Past `limit`, the run stops with an error.
  void start_run(double limit) {
    total_ = 0;
    limit_ = limit;
  }

  [[nodiscard]] double total() const { return total_; }

  void add_node(const ir::node& n, std::span<const tensor> operands) {
    constexpr double overhead = 2000;
    require(total_ <= limit_, "the run is too much work for a check");
    total_ += overhead;
    operand_sizes_ = 0;
    if (n.op().is(trait::injective) || !n.bodies().empty() || operands.empty()) return;
    total_ += static_cast<double>(operands[0].size());
    if (operands.size() > 1)
      operand_sizes_ = static_cast<double>(operands[0].size()) * static_cast<double>(operands[1].size());
  }

  /// The three sizes of a matrix product multiply to the square of its multiply-adds.
  void add_result(const tensor& result) {
    constexpr double per_element = 3;
    constexpr double per_multiply_add = 1.0 / 12;
    const auto size = static_cast<double>(result.size());
    total_ += per_element * size + per_multiply_add * std::sqrt(operand_sizes_ * size);
  }

 private:
  double total_ = 0;
  double limit_ = unlimited;
  double operand_sizes_ = 0;  ///< The product of the first two, for the node that runs.
};

}  // namespace graft::detail
