#pragma once

#include <graft/core/tensor.hpp>

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace graft {

/// How one rule fared.
enum class check_outcome : std::uint8_t {
  passed,
  wrong_result,  ///< An output has another type, shape or value.
  broken_graph,  ///< The rule threw, or left a graph that is invalid or does not run.
  endless,       ///< The rule kept firing on its own results.
  never_fired,   ///< The rule, or one of its examples, went untested.
};

/// How one rule fared. Testing stops at its first failure.
struct rule_check {
  std::string_view rule;
  std::size_t trials = 0;  ///< The graphs that it was tried on.
  std::size_t fired = 0;   ///< Those that it changed.
  check_outcome outcome = check_outcome::passed;
  /// What went wrong, and then the counterexample: both graphs, their inputs and their results.
  std::string explanation = {};
  named_tensors inputs = {};  ///< Those of the counterexample.
};

/// What `check` found, rule by rule.
struct check_report {
  std::vector<rule_check> rules;

  /// Whether every rule passed.
  explicit operator bool() const {
    for (const rule_check& one : rules) {
      if (one.outcome != check_outcome::passed) return false;
    }
    return true;
  }

  /// A line for each rule, and the explanation of each failure.
  friend std::string to_string(const check_report& report) {
    std::string out;
    for (const rule_check& one : report.rules) {
      const bool passed = one.outcome == check_outcome::passed;
      out += text(one.rule, ": fired in ", one.fired, " of ", one.trials, " trials",
                  passed ? "" : ", FAILED: ", one.explanation, '\n');
    }
    return out;
  }

  /// Lets a test framework show the report.
  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                                      const check_report& report) {
    return out << text('\n', report);
  }
};

}  // namespace graft
