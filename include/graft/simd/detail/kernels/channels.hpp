#pragma once

#include <graft/simd/detail/kernels/channel_walk.hpp>
#include <graft/simd/detail/kernels/lanes.hpp>
#include <graft/simd/detail/kernels/math.hpp>
#include <graft/simd/detail/tables/channels.hpp>

#include <array>
#include <cstddef>
#include <cstdint>

// The steps of `channel_walk`. `chains` is how many independent sets of statistics hide a step's latency.

namespace graft::simd::detail {

template <class Set>
struct extremes_step : extreme_statistics {
  using floats = typename lanes<Set>::floats;
  using code = void;
  static constexpr std::size_t chains = 4;

  extremes_step(floats /*scale*/, floats /*zero_point*/, pass_settings /*settings*/) {}

  void operator()(floats x, std::array<floats, folds.size()>& seen) const {
    seen[min] = xsimd::min(seen[min], x);
    seen[max] = xsimd::max(seen[max], x);
    seen[sum] += x;
  }
};

template <class Set, class Code>
class rounding_step : public rounding_statistics {
  using v = lanes<Set>;
  using floats = typename v::floats;
  using int32s = typename v::int32s;

 public:
  using code = Code;
  static constexpr std::size_t chains = 1;

  rounding_step(floats scale, floats zero_point, pass_settings settings)
      : scale_{scale},
        lowest_{floats(settings.lowest_code) - zero_point},
        highest_{floats(settings.highest_code) - zero_point},
        zero_point_{xsimd::nearbyint_as_int(zero_point)} {}

  int32s operator()(floats x, std::array<floats, folds.size()>& seen) const {
    // The limits are whole, so to clamp first gives the same codes. NaN takes the lowest, as in ONNX Runtime.
    const floats t = math<Set>::divide(x, scale_);
    const int32s q = xsimd::nearbyint_as_int(xsimd::min(xsimd::select(t > lowest_, t, lowest_), highest_));
    const floats d = t - xsimd::to_float(q);
    seen[tt] = v::multiply_add(t, t, seen[tt]);
    seen[td] = v::multiply_add(t, d, seen[td]);
    seen[dd] = v::multiply_add(d, d, seen[dd]);
    return q + zero_point_;
  }

 private:
  floats scale_;
  floats lowest_;
  floats highest_;
  int32s zero_point_;
};

template <class Set>
class moments_step : public moment_statistics {
  using v = lanes<Set>;
  using floats = typename v::floats;

 public:
  using code = void;
  static constexpr std::size_t chains = 1;

  moments_step(floats scale, floats zero_point, pass_settings settings)
      : scale_{scale}, origin_{zero_point}, uncorrected_code_(settings.keep_zeros ? 0.0F : no_code) {}

  void operator()(floats x, std::array<floats, folds.size()>& seen) const {
    const floats t = math<Set>::divide(x, scale_);
    const floats rounded = xsimd::to_float(xsimd::nearbyint_as_int(t));
    const floats shifted = rounded - origin_;  // The origin is 0 whenever a code can be.
    const floats error = t - rounded;
    const floats counts = xsimd::select(rounded == uncorrected_code_, floats(0.0F), floats(1.0F));
    const floats counted_error = counts * error;
    seen[count] += counts;
    seen[q] += shifted;
    seen[d] += counted_error;
    seen[qq] = v::multiply_add(shifted, shifted, seen[qq]);
    seen[qd] = v::multiply_add(shifted, error, seen[qd]);
    seen[dd] = v::multiply_add(counted_error, error, seen[dd]);
    seen[dd_all] = v::multiply_add(error, error, seen[dd_all]);
  }

 private:
  static constexpr float no_code = 0.5F;

  floats scale_;
  floats origin_;
  floats uncorrected_code_;
};

template <class Set>
const channel_kernels& channel_kernels::of() {
  static constexpr channel_kernels table{channel_walk<Set, extremes_step<Set>>::pass(),
                                         channel_walk<Set, rounding_step<Set, void>>::pass(),
                                         channel_walk<Set, rounding_step<Set, std::int8_t>>::pass(),
                                         channel_walk<Set, rounding_step<Set, std::int16_t>>::pass(),
                                         channel_walk<Set, rounding_step<Set, std::int32_t>>::pass(),
                                         channel_walk<Set, moments_step<Set>>::pass()};
  return table;
}

}  // namespace graft::simd::detail
