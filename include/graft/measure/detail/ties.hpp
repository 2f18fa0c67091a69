#pragma once

#include <graft/ir/graph.hpp>
#include <graft/measure/detail/operator_names.hpp>
#include <graft/measure/sqnr.hpp>

#include <cstddef>
#include <span>
#include <string>
#include <vector>

// A step that picks the largest element may pick another after the slightest change in rounding. So in a
// lossless check, such a step of the changed model is handed the very tensor that the original's was given,
// provided its own is nearly that. Its own is then judged like an output. The step itself, and all that
// follows it, must still agree with the original.
namespace graft::detail {

struct tie_operand {
  const ir::node* node;
  std::size_t index;
  tensor value;
};

inline bool may_flip_on_a_tie(const ir::node& n) {
  return is_one_of(n, {"ArgMax", "ArgMin", "TopK", "Hardmax", "NonMaxSuppression"});
}

/// Scalars are thresholds, which must not be put right.
inline bool is_contested(const tensor& operand) { return is_float(operand.type()) && operand.size() > 1; }

inline void record_tie_operands(const ir::node& n, std::span<const tensor> operands,
                                std::vector<tie_operand>& record) {
  if (!may_flip_on_a_tie(n)) return;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (is_contested(operands[i])) record.push_back({&n, i, operands[i]});
  }
}

class tie_breaker {
 public:
  /// `original` must outlive the run.
  void start_run(std::span<const tie_operand> original) {
    original_ = original;
    next_ = 0;
  }

  void settle(const ir::node& n, std::span<tensor> operands) {
    if (!may_flip_on_a_tie(n)) return;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (const tie_operand* twin = is_contested(operands[i]) ? twin_of(n, i, operands[i]) : nullptr) {
        meter_for(*twin).add(twin->value, operands[i]);
        operands[i] = twin->value;
      }
    }
  }

  [[nodiscard]] std::vector<output_error> results() const {
    std::vector<output_error> all;
    all.reserve(meters_.size());
    for (const metered& each : meters_) all.push_back(each.meter.result());
    return all;
  }

 private:
  /// Under this, two tensors are not the same value differently rounded.
  static constexpr double recognizable_sqnr = 30;

  struct metered {
    const ir::node* node;
    std::size_t index;
    error_meter meter;
  };

  /// Rewrites move, merge and rename nodes, so the twin is the closest in value. It is usually next in line.
  const tie_operand* twin_of(const ir::node& n, std::size_t index, const tensor& operand) {
    constexpr double surely_the_same = 120;
    const tie_operand* closest = nullptr;
    double best = recognizable_sqnr;
    for (std::size_t step = 0; step < original_.size() && best < surely_the_same; ++step) {
      const tie_operand& other = original_[(next_ + step) % original_.size()];
      if (other.node->op().id != n.op().id || other.index != index ||
          other.value.shape() != operand.shape() || other.value.type() != operand.type())
        continue;
      if (const std::optional<double> figure = error_between(other.value, operand).sqnr;
          figure && *figure > best) {
        best = *figure;
        closest = &other;
      }
    }
    if (closest != nullptr) next_ = to_size(closest - original_.data()) + 1;
    return closest;
  }

  error_meter& meter_for(const tie_operand& operand) {
    for (metered& each : meters_) {
      if (each.node == operand.node && each.index == operand.index) return each.meter;
    }
    const std::string name =
        text("the input '", operand.node->op().input_port(operand.index)->name, "' of ", *operand.node);
    meters_.push_back({operand.node, operand.index, error_meter{name}});
    return meters_.back().meter;
  }

  std::span<const tie_operand> original_;
  std::size_t next_ = 0;
  std::vector<metered> meters_;
};

}  // namespace graft::detail
