#pragma once

#include <graft/simd/detail/dense/panel_product.hpp>
#include <graft/simd/detail/kernels/float_finish.hpp>

#include <algorithm>
#include <array>
#include <cstddef>

namespace graft::simd::detail {

/// Sums a `panel_product` of one column, in one part. A vector of columns would be nearly empty, so here the
/// vectors run along the depth.
template <class Set>
class dot_loop {
  using v = lanes<Set>;
  using floats = typename v::floats;
  static constexpr std::size_t tile_rows = 8;

 public:
  static constexpr arithmetic described() { return {1, 1, 1, multiply}; }

 private:
  [[gnu::flatten]] static void multiply(const panel_product& given) {
    const panel_product p = given;
    const epilogue finish = *p.finish;
    const std::byte* line = p.left.data;
    std::size_t in_line = 0;
    for (std::size_t first = 0; first < p.place.rows; first += tile_rows) {
      const std::size_t count = std::min(std::size_t{tile_rows}, p.place.rows - first);
      std::array<const std::byte*, tile_rows> rows;
      for (std::size_t i = 0; i < tile_rows; ++i) {
        rows[i] = i < count ? line + in_line * p.left.step : rows[0];
        if (i >= count || ++in_line < p.left.per_line) continue;
        in_line = 0;
        line += p.left.line_step;
      }
      const std::array<float, tile_rows> sums = dots(p, rows);
      for (std::size_t i = 0; i < count; ++i) {
        std::array sum{floats(sums[i])};
        float_finish<Set>::template store<1, 1>(sum, finish, p.place.row + first + i, p.place.column, 1);
      }
    }
    float_finish<Set>::bend(finish, p.place);
  }

  static std::array<float, tile_rows> dots(const panel_product& p,
                                           const std::array<const std::byte*, tile_rows>& rows) {
    std::array<floats, tile_rows> sums;
    for_each_vector<Set, tile_rows, 1>(0, [&](auto t, auto... /*place*/) { sums[t] = floats(0.0F); });
    const std::size_t* segment = p.left.segment_offsets;
    for (std::size_t word = 0; word < p.depth; word += p.left.segment_words, ++segment) {
      for_each_piece<Set>(p.left.segment_words, [&](std::size_t k, std::size_t count) {
        const floats weights = ragged<Set>::load(p.panel + (word + k) * word_size, count);
        const std::size_t offset = *segment + k * word_size;
        for_each_vector<Set, tile_rows, 1>(0, [&](auto t, auto... /*place*/) {
          sums[t] = v::multiply_add(ragged<Set>::load(rows[t] + offset, count), weights, sums[t]);
        });
      });
    }
    std::array<float, tile_rows> totals;
    for_each_vector<Set, tile_rows, 1>(0, [&](auto t, auto... /*place*/) { totals[t] = v::sum(sums[t]); });
    return totals;
  }
};

}  // namespace graft::simd::detail
