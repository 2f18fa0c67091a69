#pragma once

#include <graft/core/half.hpp>
#include <graft/core/os/allocation.hpp>
#include <graft/core/tensor.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/simd/min_max.hpp>
#include <graft/simd/rounding.hpp>
#include <graft/simd/scale_search.hpp>
#include <graft/weights/detail/floats.hpp>
#include <graft/weights/encoding.hpp>

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <vector>

namespace graft::weights {

/// A weight as (code - zero point) * scale.
struct encoded_weight {
  tensor codes;  ///< int8, or for blocks perhaps int4, in the weight's shape.
  /// One for each channel or block, or a scalar. Of the weight's type, or for blocks float16.
  tensor scales;
  double sqnr;  ///< In dB; infinite if nothing was lost.
  int bits = 8;
  std::optional<std::size_t> axis = std::nullopt;  ///< That of the channels or the blocks.
  std::size_t block = 0;                           ///< If not 0, so many elements along `axis` share a scale.
  /// Like the codes in type and like the scales in shape. Empty if they are all 0.
  tensor zero_points = {};
};

namespace detail {

inline axis_split channels_of(const tensor& weight, std::optional<std::size_t> axis) {
  return axis ? split_at(weight.shape(), *axis) : axis_split{1, 1, weight.size()};
}

/// Moves each scale up to one that a 16-bit float holds, but not so far that the highest code overflows.
template <class Half>
void fit_scales_to(std::span<float> scales, std::int32_t highest_code) {
  for (float& scale : scales) {
    Half narrow = Half::from(scale);
    if (narrow.widen() < scale) ++narrow.bits;
    while (!is_finite(Half::from(narrow.widen() * static_cast<float>(highest_code)).widen())) --narrow.bits;
    scale = narrow.widen();
  }
}

inline void add_error(simd::channel_error& channel, double exact, double rounded) {
  channel.signal += exact * exact;
  channel.noise += (exact - rounded) * (exact - rounded);
}

inline double sqnr_of(std::span<const simd::channel_error> channels) {
  simd::channel_error total;
  for (const simd::channel_error& channel : channels) {
    total.signal += channel.signal;
    total.noise += channel.noise;
  }
  return total.noise > 0 ? 10 * std::log10(total.signal / total.noise)
                         : std::numeric_limits<double>::infinity();
}

}  // namespace detail

/// Rounds a float32, float16 or bfloat16 tensor symmetrically, with a scale for each index along `axis`, or
/// one in all. Large codes live in a temporary file. Returns nothing if an element is NaN or infinite.
inline std::optional<encoded_weight> encode(const tensor& weight, std::optional<std::size_t> axis,
                                            const encoding& how, thread_pool& pool) {
  require(how.bits >= 2 && how.bits <= 8, "weights take from 2 to 8 bits, not ", how.bits);
  const std::int32_t highest = (1 << (how.bits - 1)) - 1;
  const simd::code_range range{-highest, highest};
  require(how.block == 0, "blocks are only for quantizing in the mode `weights`");
  const tensor floats = detail::as_floats(weight);
  const axis_split split = detail::channels_of(weight, axis);

  const simd::channel_ranges ranges = simd::min_max(floats.bytes(), split, pool);
  if (!ranges.finite) return std::nullopt;
  std::vector<float> scales = simd::covering_scales(ranges, range);
  if (how.scales ? *how.scales == scale_choice::least_error : how.bits < 8 || weight.rank() > 2)
    scales = simd::least_error_scales(floats.bytes(), split, {scales, range}, pool);
  if (weight.type() == element_type::float16) detail::fit_scales_to<float16>(scales, highest);
  if (weight.type() == element_type::bfloat16) detail::fit_scales_to<bfloat16>(scales, highest);

  const tensor_buffer codes{element_type::int8, weight.shape(), os::allocate_spilled};
  const std::vector<simd::channel_error> errors =
      simd::round_to_codes(floats.bytes(), split, {scales, range}, codes.values<std::int8_t>(), pool);
  const tensor stored_scales = axis ? tensor::list(scales) : tensor::scalar(scales[0]);
  return encoded_weight{codes.share(), stored_scales.converted(weight.type()), detail::sqnr_of(errors),
                        how.bits, axis};
}

}  // namespace graft::weights
