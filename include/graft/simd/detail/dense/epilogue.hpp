#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

/// What a convolution or a matrix product does with its sums on their way to memory.
namespace graft::simd::detail {

/// The activations that take more than two comparisons.
enum class curve : std::uint8_t { none, gelu, gelu_tanh, silu, hard_swish, leaky_relu };

/// A curve, or else limits. Relu is the limits 0 and infinity.
struct activation {
  curve shape = curve::none;
  bool is_limited = false;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  float slope = 0;  ///< Of `leaky_relu`.
};

/// How to read 8-bit codes as whole numbers.
struct code_format {
  bool is_signed = false;
  std::int32_t zero = 0;
};

enum class stored_as : std::uint8_t { floats, codes, sums };

/// The steps from integer sums to floats, and from there to codes. Each list has an entry for every column,
/// and may be read up to a vector beyond the last.
struct requantization {
  const std::int32_t* offsets = nullptr;  ///< Where the sums start; null for 0.
  const float* scales = nullptr;

  stored_as residual = stored_as::floats;
  code_format residual_codes = {};
  float residual_scale = 1;

  stored_as output = stored_as::floats;
  float scale_after_curve = 1;  ///< Without a curve, the other scales and the bias lead straight to codes.
  float lowest = 0;             ///< The limits of the codes, before their zero point is added.
  float highest = 0;
  std::int32_t zero = 0;
};

/// output = activation(sums + bias + residual), in a matrix with a row for each pixel or token.
struct epilogue {
  void* output = nullptr;
  std::size_t stride = 0;  ///< In elements, of the output and of the residual.
  const float* bias = nullptr;
  const void* residual = nullptr;
  activation applied = {};
  const requantization* integer = nullptr;  ///< For integer sums, which need a bias too.

  /// The same for floats whose rows are `step` apart, from `first` on.
  [[nodiscard]] epilogue every(std::size_t step, std::size_t first) const {
    const auto* added = static_cast<const float*>(residual);
    return {static_cast<float*>(output) + first * stride, step * stride, bias,
            added != nullptr ? added + first * stride : nullptr, applied};
  }
};

/// A rectangle of an epilogue's output.
struct region {
  std::size_t row;
  std::size_t column;
  std::size_t rows;
  std::size_t columns;
};

}  // namespace graft::simd::detail
