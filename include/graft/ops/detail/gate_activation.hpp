#pragma once

#include <graft/core/error.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string_view>

namespace graft::ops::detail {

/// A function that a recurrent layer may name, with the defaults of the parameters that it takes.
struct gate_activation {
  std::string_view name;
  double (*apply)(double x, double alpha, double beta);
  std::optional<double> alpha = std::nullopt;
  std::optional<double> beta = std::nullopt;

  double operator()(double x) const { return apply(x, alpha.value_or(0), beta.value_or(0)); }
};

/// Ignores case, as exporters do.
inline gate_activation find_gate_activation(std::string_view name) {
  // NOLINTBEGIN(readability-named-parameter)
  static constexpr std::array<gate_activation, 11> known{{
      {"Sigmoid", [](double x, double, double) { return 1 / (1 + std::exp(-x)); }},
      {"Tanh", [](double x, double, double) { return std::tanh(x); }},
      {"Relu", [](double x, double, double) { return std::max(x, 0.0); }},
      {"Softsign", [](double x, double, double) { return x / (1 + std::abs(x)); }},
      {"Softplus",
       [](double x, double, double) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }},
      {"LeakyRelu", [](double x, double a, double) { return x < 0 ? a * x : x; }, 0.01},
      {"ThresholdedRelu", [](double x, double a, double) { return x > a ? x : 0; }, 1},
      {"Elu", [](double x, double a, double) { return x < 0 ? a * std::expm1(x) : x; }, 1},
      {"Affine", [](double x, double a, double b) { return a * x + b; }, 1, 0},
      {"ScaledTanh", [](double x, double a, double b) { return a * std::tanh(b * x); }, 1, 1},
      {"HardSigmoid", [](double x, double a, double b) { return std::clamp(a * x + b, 0.0, 1.0); }, 0.2, 0.5},
  }};
  // NOLINTEND(readability-named-parameter)
  const auto same_letter = [](char a, char b) { return (a | ' ') == (b | ' '); };
  for (const gate_activation& one : known) {
    if (std::equal(name.begin(), name.end(), one.name.begin(), one.name.end(), same_letter)) return one;
  }
  fail("the activation '", name, "' is not supported");
}

}  // namespace graft::ops::detail
