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

/// Each lane has one block. The search tries places for the block's extreme value around both ends of the
/// codes, and for the codes that each place gives, takes the scale of least squares.
template <class Set>
class block_scale_search {
  using v = lanes<Set>;
  using floats = typename v::floats;

 public:
  [[gnu::flatten]] static void run(const block_tile& tile, float* scales) {
    for (std::size_t first = 0; first < block_tile::count; first += v::width) {
      const floats extreme = normalize(tile, first);
      fit best;
      for (int quarters = -4; quarters <= 7; ++quarters)
        try_place(tile, first, tile.lowest_code - 0.25F * static_cast<float>(quarters), best);
      for (int quarters = -1; quarters <= 4; ++quarters)
        try_place(tile, first, tile.highest_code + 0.25F * static_cast<float>(quarters), best);
      (best.scale * extreme).store_unaligned(scales + first);
    }
  }

 private:
  struct fit {
    floats scale = floats(0.0F);
    floats error = floats(3e38F);
  };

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
  static void try_place(const block_tile& tile, std::size_t first, float place, fit& best) {
    floats dd(0.0F);
    floats dq(0.0F);
    floats qq(1e-30F);
    for (std::size_t i = 0; i < tile.length; ++i) {
      const floats t = v::load(tile.values + i * block_tile::count + first) * floats(place);
      const floats w = v::load(tile.importance + i * block_tile::count + first);
      const floats q =
          xsimd::nearbyint(xsimd::min(xsimd::max(t, floats(tile.lowest_code)), floats(tile.highest_code)));
      const floats d = t - q;
      dd = v::multiply_add(w * d, d, dd);
      dq = v::multiply_add(w * q, d, dq);
      qq = v::multiply_add(w * q, q, qq);
    }
    const floats growth = math<Set>::divide(dq, qq);
    const floats error = (dd - growth * dq) * floats(1 / (place * place));
    const auto better = error < best.error;
    best.scale = xsimd::select(better, (growth + floats(1.0F)) * floats(1 / place), best.scale);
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
