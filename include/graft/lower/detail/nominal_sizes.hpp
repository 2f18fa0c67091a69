#pragma once

#include <graft/runtime/code.hpp>

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <unordered_set>

namespace graft::lower {

/// Guesses numbers for dynamic dimensions, to estimate costs and memory. A name
/// that only ever leads an input's shape is taken for a batch of one. No answer depends on these guesses.
class nominal_sizes {
 public:
  static constexpr double free_extent = 128;

  explicit nominal_sizes(const model_interface& ports) {
    for (const interface_port& port : ports.inputs) {
      if (port.shape && port.shape->size() > 1) batches_.emplace(port.shape->front().symbol_name());
    }
    for (const interface_port& port : ports.inputs) {
      for (std::size_t axis = 1; port.shape && axis < port.shape->size(); ++axis)
        batches_.erase(std::string{(*port.shape)[axis].symbol_name()});
    }
  }

  [[nodiscard]] double extent(const dim& d) const {
    if (d.is_number()) return static_cast<double>(d.number());
    if (d.is_unknown()) return free_extent;
    double sum = 0;
    for (const graft::detail::dim_term& term : d.formula()->terms) {
      auto product = static_cast<double>(term.coefficient);
      for (const auto& factor : term.factors) product *= value_of(*factor);
      sum += product;
    }
    return sum;
  }

  [[nodiscard]] double elements(const code::value& v) const {
    if (v.constant) return static_cast<double>(v.constant.size());
    if (!v.shape) return free_extent * free_extent;
    double count = 1;
    // A file keeps no formulas, so there a free leading size is taken for the batch.
    const std::size_t first = v.shape->size() > 1 && v.shape->front().is_unknown() ? 1 : 0;
    for (const dim& d : std::span{*v.shape}.subspan(first))
      count = std::clamp(count * extent(d), 0.0, most_elements);
    return count;
  }

  /// Rounded up to the alignment of planned values.
  [[nodiscard]] std::size_t bytes(const code::value& v) const {
    const double exact = elements(v) * static_cast<double>(bit_width(v.type)) / 8;
    return static_cast<std::size_t>(std::ceil(exact / code::alignment)) * code::alignment;
  }

  /// A cap on guessed sizes, low enough that their sums do not overflow.
  static constexpr double most_elements = 0x1p40;

 private:
  [[nodiscard]] double value_of(const graft::detail::dim_factor& factor) const {
    using operation = graft::detail::dim_operation;
    if (!factor.operation) return batches_.contains(factor.text) ? 1 : free_extent;
    double result = extent(factor.operands[0]);
    if (factor.operation == operation::first_nonzero) return result;
    for (std::size_t i = 1; i < factor.operands.size(); ++i) {
      const double next = extent(factor.operands[i]);
      result = factor.operation == operation::floor_divide ? (next == 0 ? 0 : std::floor(result / next))
               : factor.operation == operation::smaller    ? std::min(result, next)
                                                           : std::max(result, next);
    }
    return result;
  }

  std::unordered_set<std::string> batches_;
};

}  // namespace graft::lower
