#pragma once

#include <graft/simd/detail/dense/epilogue.hpp>
#include <graft/simd/detail/dense/image_window.hpp>

#include <cstddef>
#include <cstdint>

namespace graft::simd::detail {

/// One line of the output of a convolution that has a filter for each channel.
struct depthwise_line {
  const std::byte* input;  ///< The first line under the window that is no padding.
  code_format codes;       ///< Unless it is of floats.
  std::size_t line_step;   ///< In elements, to the next line under the window.
  std::size_t lines;
  const std::uint32_t* weights;  ///< Words, as [lines, taps, channels].
  sliding_axis across;
  std::size_t channels;
  const epilogue* finish;
  std::size_t row;  ///< Of the line's first pixel in the output.
};

}  // namespace graft::simd::detail
