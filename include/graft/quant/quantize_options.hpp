#pragma once

#include <graft/core/diagnostics.hpp>
#include <graft/measure/compare_options.hpp>
#include <graft/pattern/rewrite_options.hpp>
#include <graft/quant/config.hpp>
#include <graft/quant/settings.hpp>
#include <graft/weights/encoding.hpp>
#include <graft/weights/rule.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace graft {

/// What is quantized.
enum class quantize_mode : std::uint8_t {
  weights,              ///< Stores the weights as integers, and computes in float.
  dynamic_activations,  ///< Matrix products run as integers, and find their input's range on each run.
  static_activations,   ///< Convolutions and matrix products run as integers, on ranges from samples.
};

/// For `quantize`.
struct quantize_options {
  /// By default `static_activations` if there are samples or statistics and no blocks, and otherwise
  /// `weights`.
  std::optional<quantize_mode> mode = std::nullopt;
  weights::encoding encoding = {};
  quant::settings activations = {};
  /// Globs, with `*` and `?`, for the names of weights or of nodes that read them. Those weights stay as they
  /// are, bit for bit. A glob that matches nothing is an error.
  std::vector<std::string> exclude = {};
  /// Other bits than the encoding's for some weights, by their names after the rewrite rules. The last glob
  /// that matches a weight counts, and one that matches nothing is an error.
  std::vector<quant::bits_override> bits_for = {};
  /// Your own, which go before `weights::standard_rules`.
  std::vector<weights::weight_rule> weight_rules = {};
  /// For the rewrite rules, which run first. Their `growth_limit` is lowered to under the size of any weight,
  /// so that none of them copies a tied one.
  rewrite_options rules = {};
  /// Fits the codes to samples, or to text that the model implies, where that pays. Without it each weight
  /// takes its nearest code, which is much quicker.
  bool error_feedback = true;
  /// Runs the model before and after, and fails on new NaN or infinite outputs, and on ruined ones.
  bool check = true;
  /// Fails if an output is under this many dB on samples that nothing was fitted to, once tensors have been
  /// left in float or widened. It needs the check and samples, unless it is 0, which is no bound and no
  /// search. Without it, 8 bits without blocks aim for 20 if there are samples.
  std::optional<double> min_sqnr = std::nullopt;
  /// Rounds to 4 bits in blocks of 32, unless the encoding has fewer bits or another block, and gives 8 to
  /// the weights that need them most, as long as the stored tensors stay this many times smaller than the
  /// original's. `min_sqnr` is then only checked.
  std::optional<double> ratio = std::nullopt;
  /// The samples, for calibration too.
  compare_options checking = {};
  /// For every step that has none of its own; null for the calling thread alone.
  thread_pool* pool = nullptr;
  diagnostic_sink diagnostics = {};
};

}  // namespace graft
