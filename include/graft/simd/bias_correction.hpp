#pragma once

#include <graft/core/error.hpp>
#include <graft/core/extents.hpp>
#include <graft/core/numeric.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/simd/float_view.hpp>
#include <graft/simd/min_max.hpp>
#include <graft/simd/rounding.hpp>

#include <algorithm>
#include <cstdint>
#include <limits>

namespace graft::simd {

/// Whether code 0 decodes to 0, so that pruning survives, or is corrected like any other.
enum class zero_code : std::uint8_t { kept, corrected };

/// One step for a whole tensor, with the correction that gives the decoded values the mean and the deviation
/// of the originals. The codes are those of `round_to_codes` with the step as scale and the default range.
struct corrected_step {
  float step = 1;
  double gain = 1;
  double offset = 0;
  zero_code zeros = zero_code::kept;
  /// The mean over channels of ‖values - decoded‖ / ‖values‖, without those under `negligible_energy`.
  double error = 0;

  [[nodiscard]] float decode(std::int32_t code) const {
    constexpr double largest = std::numeric_limits<float>::max();
    if (code == 0 && zeros == zero_code::kept) return 0;
    return static_cast<float>(std::clamp(gain * step * code + offset, -largest, largest));
  }
};

/// A channel is dead if its sum of squares is no more than this part of the largest channel's.
inline constexpr double negligible_energy = 1e-10;

/// The mean and variance correction for a given step, and the error that remains.
template <class = void>
corrected_step correct_bias(float_view values, axis_split split, float step, zero_code zeros,
                            thread_pool& pool);

}  // namespace graft::simd

#ifndef GRAFT_COMPILED
#include <graft/simd/detail/step_judge.hpp>
#endif
