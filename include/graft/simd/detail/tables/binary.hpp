#pragma once

#include <cstddef>
#include <cstdint>

namespace graft::simd::detail {

/// The signs of 64 channels: those of the first 32, and where those of the others differ from them.
struct sign_pair {
  std::uint32_t first;
  std::uint32_t difference;
};

/// Compares pixels with thresholds.
struct sign_packing {
  const float* pixels;
  std::size_t count;
  std::size_t channels;
  const float* thresholds;        ///< Filled up to whole pairs with infinity.
  const std::uint64_t* inverted;  ///< One for each pair.
  sign_pair* out;
};

/// One place of a window: where it starts in the packed image, and which row of offsets its padding calls
/// for.
struct binary_position {
  std::size_t origin;
  std::size_t offsets;
};

/// out = scale · (step · the number of signs that differ + offset) + bias, for one panel of filters.
struct binary_product {
  const sign_pair* image;
  const binary_position* positions;
  std::size_t count;
  const std::size_t* taps;  ///< Where each pair of a window lies, from its origin.
  std::size_t depth;        ///< The number of those.
  /// For each pair of a window, the `first` of each filter of the panel and then the `difference` of each.
  const std::uint32_t* panel;
  float step;
  const float* offsets;  ///< These three can be read for a whole panel.
  const float* scales;
  const float* biases;
  float* out;
  std::size_t out_stride;
  std::size_t filters;  ///< Those of the panel that exist.
};

struct binary_kernels {
  std::size_t panel_width;
  /// Returns whether it met a NaN.
  bool (*pack)(const sign_packing&);
  void (*multiply)(const binary_product&);

  template <class Set>
  static const binary_kernels& of();
};

}  // namespace graft::simd::detail
