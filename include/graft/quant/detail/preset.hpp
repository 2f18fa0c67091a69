#pragma once

#include <graft/measure/verdict.hpp>
#include <graft/quant/detail/matmul_nbits.hpp>
#include <graft/quant/quantize_options.hpp>

#include <cstddef>
#include <optional>

namespace graft::quant::detail {

inline quantize_mode mode_of(const quantize_options& options) {
  const bool can_calibrate =
      (options.checking.samples && options.encoding.block == 0) || options.activations.gathered;
  return options.mode.value_or(can_calibrate ? quantize_mode::static_activations : quantize_mode::weights);
}

/// A ratio is met by widening some 4-bit blocks.
inline quantize_options with_implied_blocks(quantize_options options) {
  if (!options.ratio) return options;
  if (options.encoding.block == 0) options.encoding.block = 32;
  if (options.encoding.bits == 8) options.encoding.bits = 4;
  return options;
}

/// What the user asked to be met. 0 asks for nothing.
inline std::optional<double> bound_of(const quantize_options& options) {
  return options.min_sqnr.value_or(0) != 0 ? options.min_sqnr : std::nullopt;
}

inline void require_usable(const quantize_options& options) {
  const bool has_samples = static_cast<bool>(options.checking.samples);
  const bool is_static = mode_of(options) == quantize_mode::static_activations;
  require(!is_static || has_samples || options.activations.gathered,
          "the static mode needs samples or statistics");
  require(is_static ||
              (!options.activations.gathered && !options.activations.ranges && !options.activations.simulate),
          "statistics, calibrators and simulation are for the static mode");
  require(options.encoding.bits >= 2 && options.encoding.bits <= 8, "weights take from 2 to 8 bits, not ",
          options.encoding.bits);
  require(options.encoding.block == 0 || mode_of(options) == quantize_mode::weights,
          "blocks are for the mode `weights`");
  require(options.encoding.block == 0 || options.encoding.scales != weights::scale_choice::min_max,
          "the scales of blocks are always searched for");
  require(options.encoding.block <= largest_fused_block || !is_fused_block(options.encoding.block),
          "ONNX Runtime 1.26 computes garbage with blocks of ", options.encoding.block, "; take ",
          largest_fused_block, " or fewer");
  for (const bits_override& each : options.bits_for)
    require(each.bits >= 2 && each.bits <= 8, "weights take from 2 to 8 bits, not ", each.bits);
  require(!options.ratio || options.encoding.bits <= 4, "a ratio needs blocks of up to 4 bits");
  require(is_finite(options.ratio.value_or(1)) && options.ratio.value_or(1) > 0,
          "the ratio must be positive");
  require(is_finite(options.min_sqnr.value_or(0)), "the minimum SQNR must be finite");
  require(!bound_of(options) || (options.check && has_samples), "a minimum SQNR needs samples and the check");
}

/// What a mode asks of each stage of the pipeline.
struct preset {
  /// Sites: whether products and their activations are among them, beside the stored weights.
  bool integer_layers = false;
  /// Statistics: histograms for the ranges of activations.
  bool ranges = false;
  /// Rounding: in blocks, or else with a scale for each channel.
  bool blocks = false;
  /// Allocation: tensors are promoted until the outputs reach this many dB.
  std::optional<double> goal = std::nullopt;

  static preset of(const quantize_options& options) {
    const quantize_mode mode = mode_of(options);
    const std::optional<double> bound = bound_of(options);
    if (options.encoding.block != 0) return {.blocks = true, .goal = options.ratio ? std::nullopt : bound};
    const bool is_static = mode == quantize_mode::static_activations;
    const bool has_default = !options.min_sqnr && options.check && options.checking.samples &&
                             options.encoding.bits == 8 &&
                             (!is_static || options.activations.format.width() == 8);
    return {.integer_layers = mode != quantize_mode::weights,
            .ranges = is_static,
            .goal = has_default ? worrying_sqnr : bound};
  }
};

}  // namespace graft::quant::detail
