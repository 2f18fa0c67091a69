#pragma once

#include <graft/ir/evaluator.hpp>
#include <graft/pattern/detail/testing/choices.hpp>
#include <graft/pattern/rule_info.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace graft::pattern::detail::testing {

/// What an approximate rule may change. No fixed tolerance fits both a sum that cancels and an epsilon that
/// is slightly off, so each element gets its own: the original is run again with noise on every operand of
/// every node, and the rewritten graph may be off by a few times as much as that moves the element.
struct rounding_budget {
  static constexpr double noise = 16;  ///< At most, in units in the last place.
  static constexpr double margin = 8;  ///< The "few times".
  static constexpr std::size_t noisy_runs = 16;
};

/// Compares the results of a model with those of its rewritten copy, on one set of inputs.
class agreement {
 public:
  agreement(const model& original, const named_tensors& inputs, const named_tensors& expected)
      : original_{&original}, inputs_{&inputs}, expected_{&expected} {}

  /// The first difference, or nothing.
  std::string difference(const named_tensors& actual, const rule_info& rule) {
    const bool approximate = rule.approximate;
    if (actual.size() != expected_->size())
      return text("there are ", actual.size(), " outputs instead of ", expected_->size());
    for (std::size_t i = 0; i < actual.size(); ++i) {
      const auto& [name, was] = (*expected_)[i];
      const tensor& is = actual[i].value;
      if (actual[i].name != name) return text("the output '", name, "' is now named '", actual[i].name, '\'');
      if (is.type() != was.type() || is.shape() != was.shape())
        return text("the output '", name, "' is ", is, " instead of ", was);
      if (is == was) continue;
      if (!types::all.contains(is.type())) return text("the output '", name, "' differs");

      std::vector<std::size_t> wrong = unequal_elements(was, is);
      if (rule.tolerance > 0) excuse_within(rule.tolerance, was, is, wrong);
      if (approximate) excuse_rounding(i, is, wrong);
      if (!wrong.empty()) {
        return text("element ", wrong[0], " of '", name, "' is ", spell_element(is, wrong[0]), " instead of ",
                    spell_element(was, wrong[0]), approximate ? ", which rounding does not explain" : "");
      }
    }
    return {};
  }

  static std::string spell_element(const tensor& t, std::size_t index) {
    if (t.type() == element_type::uint64) return text(t.values<std::uint64_t>()[index]);
    if (!is_float(t.type())) return text(t.values<std::int64_t>()[index]);
    const double x = t.values<double>()[index];
    return is_nan(x) ? "NaN" : t.type() == element_type::float64 ? text(x) : text(static_cast<float>(x));
  }

 private:
  static bool are_equal(double a, double b) {
    return is_nan(a) || is_nan(b) ? is_nan(a) == is_nan(b) : a == b;
  }

  static std::vector<std::size_t> unequal_elements(const tensor& a, const tensor& b) {
    const std::array reals{a.values<double>(), b.values<double>()};
    const std::array integers{a.values<std::int64_t>(), b.values<std::int64_t>()};
    std::vector<std::size_t> unequal;
    for (std::size_t i = 0; i < a.size(); ++i) {
      if (is_float(a.type()) ? !are_equal(reals[0][i], reals[1][i]) : integers[0][i] != integers[1][i])
        unequal.push_back(i);
    }
    return unequal;
  }

  static double last_place(element_type type) { return type == element_type::float64 ? 0x1p-52 : 0x1p-23; }
  static double least_normal(element_type type) {
    return type == element_type::float64 ? 0x1p-1022 : 0x1p-126;
  }

  static void excuse_within(double tolerance, const tensor& expected, const tensor& actual,
                            std::vector<std::size_t>& wrong) {
    const elements<double> was = expected.values<double>();
    const elements<double> is = actual.values<double>();
    std::erase_if(wrong, [&](std::size_t i) {
      return is_finite(was[i]) && is_finite(is[i]) &&
             std::abs(is[i] - was[i]) <= tolerance * (1 + std::abs(was[i]));
    });
  }

  /// Drops from `wrong` the elements that are within their budget.
  void excuse_rounding(std::size_t output, const tensor& actual, std::vector<std::size_t>& wrong) const {
    const elements<double> was = (*expected_)[output].value.values<double>();
    const elements<double> is = actual.values<double>();
    const auto is_within = [&](std::size_t i, double budget) {
      return is_finite(is[i]) && is_finite(was[i]) && std::abs(is[i] - was[i]) <= budget;
    };
    const element_type type = actual.type();
    std::erase_if(wrong, [&](std::size_t i) {
      const double own_rounding = last_place(type) * std::abs(was[i]) + least_normal(type);
      return is_float(type) && is_within(i, rounding_budget::noise * own_rounding);
    });

    for (std::size_t run = 0; run < rounding_budget::noisy_runs && !wrong.empty(); ++run) {
      const tensor shaken = noisy_result(output, run);
      if (!shaken || shaken.shape() != actual.shape()) continue;
      const elements<double> moved = shaken.values<double>();
      std::erase_if(wrong, [&](std::size_t i) {
        if (are_equal(moved[i], was[i])) return false;
        const bool is_on_an_edge = !is_finite(moved[i]) || !is_finite(was[i]);
        return is_on_an_edge || is_within(i, rounding_budget::margin * std::abs(moved[i] - was[i]));
      });
    }
    if (!wrong.empty() && is_float(type) && overflows()) wrong.clear();
  }

  /// Runs come in pairs of opposite noise, so that both sides of a kink are seen.
  [[nodiscard]] tensor noisy_result(std::size_t output, std::size_t run) const {
    std::uint64_t state = run / 2;
    const auto shake = [&](const ir::node& n, std::span<tensor> operands) {
      for (std::size_t i = 0; i < operands.size(); ++i) {
        const element_type type = operands[i].type();
        if (!(types::float32 | types::float64).contains(type)) continue;
        const double underflow = n.input(i)->producer() != nullptr ? least_normal(type) : 0;
        std::vector<double> numbers = operands[i].to_vector<double>();
        for (double& x : numbers) {
          const double unit = static_cast<double>((state = mix_seeds(state, 0)) >> 11U) * 0x1p-52 - 1;
          const double relative = (run % 2 == 0 ? unit : -unit) * rounding_budget::noise * last_place(type);
          x = x * (1 + relative) + (x == 0 ? 0 : std::copysign(underflow, x));
        }
        operands[i] = tensor::of(operands[i].shape(), numbers).converted(type);
      }
    };
    try {
      return evaluator{*original_, {.on_operands = shake}}.run(*inputs_)[output].value;
    } catch (const error&) {  // A size was computed in floats.
      return {};
    }
  }

  /// Whether the original makes an infinity of its own, after which its results say little.
  [[nodiscard]] bool overflows() const {
    const auto has_infinity = [](const tensor& t) {
      if (!is_float(t.type())) return false;
      const elements<double> all = t.values<double>();
      return std::any_of(all.begin(), all.end(), [](double x) { return !is_finite(x) && !is_nan(x); });
    };
    bool was_given_one = false;
    bool made_one = false;
    const evaluator_options watch{
        .on_value =
            [&](const ir::value& v, const tensor& t) {
              made_one = made_one || (v.producer() != nullptr && !was_given_one && has_infinity(t));
            },
        .on_operands =
            [&](const ir::node& /*n*/, std::span<tensor> operands) {
              was_given_one = std::any_of(operands.begin(), operands.end(), has_infinity);
            }};
    static_cast<void>(evaluator{*original_, watch}.run(*inputs_));
    return made_one;
  }

  const model* original_;
  const named_tensors* inputs_;
  const named_tensors* expected_;
};

}  // namespace graft::pattern::detail::testing
