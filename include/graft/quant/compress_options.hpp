#pragma once

#include <graft/lower/options.hpp>
#include <graft/measure/compare_options.hpp>
#include <graft/weights/rule.hpp>

#include <cstddef>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace graft {

/// What sets the steps of a compressed model's weights.
namespace goal {

/// The same relative error in every weight, on average over its channels. It needs no samples.
struct error {
  double relative = 0.02;
  double tolerance = 0.01;  ///< The part of `relative` by which a weight may miss it, either way.
  std::size_t max_iterations = 100;
};

/// The step ‖w‖ · (1 / k + tolerance · √(24 / size)), without a search or a correction.
struct closed_form {
  double k = 10'000;
  double tolerance = 0.01;
};

/// The least noise at the outputs for a file this many times smaller, within 1%, than the model's own.
struct ratio {
  double times = 10;
};

/// The smallest file whose float outputs all meet this SQNR on samples that the rounding was not fitted to.
/// 0 is no bound, and leaves the steps to the default `error`.
struct min_sqnr {
  double decibels = 30;
};

}  // namespace goal

/// For `compress`.
struct compress_options {
  std::variant<goal::error, goal::closed_form, goal::ratio, goal::min_sqnr> aim = {};
  /// Globs for the names of weights, or of nodes that read them, that stay float.
  std::vector<std::string> exclude = {};
  /// Your own, which go before `weights::standard_rules`.
  std::vector<weights::weight_rule> weight_rules = {};
  /// Its rewrite rules run before the weights are rounded. Its pool and its diagnostics serve every step.
  compile_options compiling = {};
  /// Runs the model and the program, and fails on new NaN or infinite outputs, and on ruined ones.
  bool check = true;
  /// For the other goals: fails if an output is under this many dB, instead of only if it is ruined. It needs
  /// the check and samples, unless it is 0, which is no bound.
  std::optional<double> min_sqnr = std::nullopt;
  /// The samples are for the check, and tell `ratio` and `min_sqnr` where bits are needed.
  compare_options checking = {};
};

}  // namespace graft
