#pragma once

#include <graft/simd/detail/kernels/math.hpp>
#include <graft/simd/detail/tables/block_scales.hpp>

#include <cstddef>

// g++ 12 warns about the deliberately undefined operand inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

namespace graft::simd::detail {

/// Each lane has one block. The search tries ways to lay the block's range over the codes, and for the codes
/// that each gives, takes the scale of least squares.
template <class Set>
class block_scale_search {
  using v = lanes<Set>;
  using floats = typename v::floats;

 public:
  [[gnu::flatten]] static void run(const block_tile& tile, float* scales, float* zero_points) {
    for (std::size_t first = 0; first < block_tile::count; first += v::width) {
      const floats extreme = normalize(tile, first);
      const fit best = zero_points != nullptr ? fit_range(tile, first) : fit_extreme(tile, first);
      (best.scale * extreme).store_unaligned(scales + first);
      if (zero_points != nullptr) best.zero_point.store_unaligned(zero_points + first);
    }
  }

 private:
  struct fit {
    floats scale = floats(0.0F);
    floats zero_point = floats(0.0F);
    floats error = floats(3e38F);
  };

  /// The extreme value goes to about either end of the codes.
  static fit fit_extreme(const block_tile& tile, std::size_t first) {
    fit best;
    for (int quarters = -4; quarters <= 7; ++quarters)
      try_place(tile, first, floats(tile.lowest_code - 0.25F * static_cast<float>(quarters)), floats(0.0F),
                best);
    for (int quarters = -1; quarters <= 4; ++quarters)
      try_place(tile, first, floats(tile.highest_code + 0.25F * static_cast<float>(quarters)), floats(0.0F),
                best);
    return best;
  }

  /// The range spans about all the codes, with either zero point that comes close to centring it.
  static fit fit_range(const block_tile& tile, std::size_t first) {
    floats least(0.0F);
    for (std::size_t i = 0; i < tile.length; ++i)
      least = xsimd::min(least, v::load(tile.values + i * block_tile::count + first));
    const floats per_span = math<Set>::divide(floats(1.0F), floats(1.0F) - least);
    fit best;
    for (int quarters = -5; quarters <= 6; ++quarters) {
      const floats place =
          per_span * floats(tile.highest_code - tile.lowest_code + 0.25F * static_cast<float>(quarters));
      const floats centred =
          (floats(tile.lowest_code + tile.highest_code) - place * (floats(1.0F) + least)) * floats(0.5F);
      for (const float side : {-0.5F, 0.5F})
        try_place(tile, first, place,
                  nearest(centred + floats(side), floats(tile.lowest_code), floats(tile.highest_code)), best);
    }
    return best;
  }

  static floats nearest(floats x, floats lowest, floats highest) {
    return xsimd::nearbyint(xsimd::min(xsimd::max(x, lowest), highest));
  }

  /// Divides each block by its extreme value, which keeps squares clear of overflow and underflow.
  static floats normalize(const block_tile& tile, std::size_t first) {
    floats extreme(0.0F);
    for (std::size_t i = 0; i < tile.length; ++i) {
      const floats x = v::load(tile.values + i * block_tile::count + first);
      extreme = xsimd::select(xsimd::abs(x) > xsimd::abs(extreme), x, extreme);
    }
    const floats divisor = xsimd::select(extreme == floats(0.0F), floats(1.0F), extreme);
    for (std::size_t i = 0; i < tile.length; ++i) {
      float* x = tile.values + i * block_tile::count + first;
      math<Set>::divide(v::load(x), divisor).store_unaligned(x);
    }
    return extreme;
  }

  /// Sums the residues, not the values: at 8 bits the error would drown in the rounding of those.
  static void try_place(const block_tile& tile, std::size_t first, floats place, floats zero_point,
                        fit& best) {
    const floats lowest = floats(tile.lowest_code) - zero_point;
    const floats highest = floats(tile.highest_code) - zero_point;
    floats dd(0.0F);
    floats dq(0.0F);
    floats qq(1e-30F);
    for (std::size_t i = 0; i < tile.length; ++i) {
      const floats t = v::load(tile.values + i * block_tile::count + first) * place;
      const floats w = v::load(tile.importance + i * block_tile::count + first);
      const floats q = nearest(t, lowest, highest);
      const floats d = t - q;
      dd = v::multiply_add(w * d, d, dd);
      dq = v::multiply_add(w * q, d, dq);
      qq = v::multiply_add(w * q, q, qq);
    }
    const floats growth = math<Set>::divide(dq, qq);
    const floats step = math<Set>::divide(floats(1.0F), place);
    const floats error = (dd - growth * dq) * step * step;
    const auto better = error < best.error;
    best.scale = xsimd::select(better, (growth + floats(1.0F)) * step, best.scale);
    best.zero_point = xsimd::select(better, zero_point, best.zero_point);
    best.error = xsimd::select(better, error, best.error);
  }
};

template <class Set>
const block_scale_kernels& block_scale_kernels::of() {
  static constexpr block_scale_kernels table{block_scale_search<Set>::run};
  return table;
}

}  // namespace graft::simd::detail

#pragma GCC diagnostic pop
