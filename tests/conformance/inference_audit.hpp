#pragma once

#include <graft/ir/graph.hpp>

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace graft::test {

/// Holds what shape inference said of each value against what one run computes.
class inference_audit {
 public:
  void see(const ir::value& v, const tensor& actual) {
    if (!fault_.empty()) return;
    const std::string subject =
        v.producer() != nullptr ? to_string(*v.producer()) : text("input '", v.name, '\'');
    if (v.info.type == element_type::unknown && v.owner().parent() == nullptr) {
      fault_ = text(subject, ": no type was inferred");
    } else if ((v.info.type != element_type::unknown && v.info.type != actual.type()) ||
               (v.info.shape && !agrees(v, *v.info.shape, actual.shape()))) {
      fault_ = text(subject, ": inferred ", v.info, ", found ", actual);
    } else if (v.info.contents && !agrees(v, *v.info.contents, actual.to_vector<std::int64_t>())) {
      fault_ = text(subject, ": followed ", *v.info.contents, ", found ", actual.values<std::int64_t>());
    } else if (v.info.constant && v.info.constant != actual) {
      fault_ = text(subject, ": inferred another constant");
    }
  }

  /// The first disagreement, if any.
  [[nodiscard]] const std::string& fault() const { return fault_; }

 private:
  bool agrees(const ir::value& v, const std::vector<dim>& claimed, const ints& actual) {
    if (claimed.size() != actual.size()) return false;
    for (std::size_t i = 0; i < actual.size(); ++i) {
      // In a subgraph, a new symbol may stand for another size on each trip.
      if (!claimed[i].symbol_name().empty() && v.owner().parent() == nullptr)
        symbols_.emplace(claimed[i].symbol_name(), actual[i]);
      if (value_of(claimed[i]).value_or(actual[i]) != actual[i]) return false;
    }
    return true;
  }

  [[nodiscard]] std::optional<std::int64_t> value_of(const dim& d) const {
    if (d.formula() == nullptr) return d.is_number() ? std::optional{d.number()} : std::nullopt;
    std::int64_t sum = 0;
    for (const graft::detail::dim_term& term : d.formula()->terms) {
      std::int64_t product = term.coefficient;
      for (const auto& factor : term.factors) {
        const std::optional<std::int64_t> number = value_of(*factor);
        if (!number) return std::nullopt;
        product *= *number;
      }
      sum += product;
    }
    return sum;
  }

  [[nodiscard]] std::optional<std::int64_t> value_of(const graft::detail::dim_factor& factor) const {
    if (!factor.operation) {
      const auto bound = symbols_.find(factor.text);
      return bound != symbols_.end() ? std::optional{bound->second} : std::nullopt;
    }
    std::optional<dim> result;
    for (const dim& operand : factor.operands) {
      const std::optional<std::int64_t> number = value_of(operand);
      if (!number) return std::nullopt;
      result = result ? graft::detail::combine_dims(*factor.operation, *result, *number) : dim{*number};
    }
    return result ? value_of(*result) : std::nullopt;
  }

  std::map<std::string, std::int64_t> symbols_;
  std::string fault_;
};

}  // namespace graft::test
