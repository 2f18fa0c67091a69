#pragma once

#include <graft/core/error.hpp>
#include <graft/core/extents.hpp>
#include <graft/core/numeric.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/simd/float_view.hpp>
#include <graft/simd/min_max.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace graft::simd {

/// No code is larger in magnitude than this, so that float arithmetic on codes is exact.
inline constexpr std::int32_t largest_code = std::int32_t{1} << 23U;

/// Where codes saturate, both ends included.
struct code_range {
  std::int32_t lowest = -largest_code;
  std::int32_t highest = largest_code;
};

/// The values that codes stand for: (code - zero point) * scale.
struct code_grid {
  std::span<const float> scales;  ///< One for each channel, or one for all.
  code_range range = {};
  std::span<const std::int32_t> zero_points = {};  ///< Likewise, or none for 0.
};

/// What rounding did to a channel: Σ value² and Σ (value - decoded value)².
struct channel_error {
  double signal = 0;
  double noise = 0;
};

namespace detail {

/// Writes codes of `code_size` bytes, or with 0 none.
template <class = void>
std::vector<channel_error> round_channels(float_view values, axis_split split, const code_grid& grid,
                                          std::byte* codes, std::size_t code_size, thread_pool& pool);

}  // namespace detail

/// For zero point 0, the least scale of each channel at which nothing saturates; 1 for a channel of zeros.
template <class = void>
std::vector<float> covering_scales(const channel_ranges& ranges, code_range codes);

/// Rounds exactly as ONNX's QuantizeLinear: divides by the scale, rounds ties to even, adds the zero point
/// and saturates. NaN takes the lowest code. Returns each channel's error, measured in the same pass.
template <std::integral Code>
  requires(sizeof(Code) <= 4)
std::vector<channel_error> round_to_codes(float_view values, axis_split split, const code_grid& grid,
                                          std::span<Code> codes, thread_pool& pool) {
  require(codes.size() == values.size(), "there is room for ", codes.size(), " codes, not ", values.size());
  require(std::in_range<Code>(grid.range.lowest) && std::in_range<Code>(grid.range.highest), "codes from ",
          grid.range.lowest, " to ", grid.range.highest, " do not fit their ", 8 * sizeof(Code), "-bit type");
  return detail::round_channels(values, split, grid, std::as_writable_bytes(codes).data(), sizeof(Code),
                                pool);
}

/// What `round_to_codes` would return, without writing the codes.
inline std::vector<channel_error> rounding_error(float_view values, axis_split split, const code_grid& grid,
                                                 thread_pool& pool) {
  return detail::round_channels(values, split, grid, nullptr, 0, pool);
}

}  // namespace graft::simd

#ifndef GRAFT_COMPILED
#include <graft/simd/detail/channel_rounding.hpp>
#endif
