#pragma once

#include <graft/codec/trellis.hpp>
#include <graft/simd/detail/pieces.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace graft::entropy::detail {

/// Part of one row, within one chunk. On a trellis it is one run.
struct segment {
  std::size_t first;  ///< Counted over the whole matrix.
  std::size_t size;
  std::size_t row_level;
  const std::uint8_t* column_levels;  ///< Null if there are none.

  [[nodiscard]] std::size_t level(std::size_t i) const {
    return row_level + (column_levels != nullptr ? column_levels[i] : 0U);
  }
};

/// Codes as a row-major matrix. The context of a code, which picks its table of frequencies, is the level of
/// its row plus that of its column, and on a trellis also its grid. No levels stand for zeros.
struct code_layout {
  /// Each chunk is coded apart from the others, and so on any thread.
  static constexpr std::size_t chunk_size = std::size_t{1} << 18U;

  std::size_t rows = 0;
  std::size_t columns = 0;
  std::span<const std::uint8_t> row_levels = {};
  std::span<const std::uint8_t> column_levels = {};
  bool on_trellis = false;

  [[nodiscard]] std::size_t size() const { return rows * columns; }
  [[nodiscard]] std::size_t chunks() const { return simd::detail::piece_count(size(), chunk_size); }

  [[nodiscard]] std::size_t grids() const { return on_trellis ? 2 : 1; }

  [[nodiscard]] std::size_t contexts() const {
    const auto highest = [](std::span<const std::uint8_t> levels) -> std::size_t {
      return levels.empty() ? 0 : *std::max_element(levels.begin(), levels.end());
    };
    return (highest(row_levels) + highest(column_levels) + 1) * grids();
  }

  [[nodiscard]] std::vector<segment> segments(std::size_t chunk) const {
    const std::size_t begin = start_of(chunk);
    const std::size_t end = start_of(chunk + 1);
    if (row_levels.empty() && column_levels.empty() && !on_trellis) return {{begin, end - begin, 0, nullptr}};
    std::vector<segment> found;
    for (std::size_t first = begin; first < end; first += found.back().size) {
      const std::size_t column = first % columns;
      found.push_back({first, std::min({columns - column, end - first, on_trellis ? trellis_run : columns}),
                       row_levels.empty() ? 0U : row_levels[first / columns],
                       column_levels.empty() ? nullptr : &column_levels[column]});
    }
    return found;
  }

  /// Calls `visit(code, context, i)` for each code of a segment, in order.
  template <class Visit>
  void walk(std::span<const std::int32_t> codes, const segment part, Visit visit) const {
    const std::int32_t* own = &codes[part.first];
    if (!on_trellis) {
      for (std::size_t i = 0; i < part.size; ++i) visit(own[i], part.level(i), i);
      return;
    }
    trellis_state state;
    for (std::size_t i = 0; i < part.size; ++i) {
      visit(own[i], 2 * part.level(i) + state.grid(), i);
      state.advance(static_cast<std::uint32_t>(own[i]));
    }
  }

 private:
  /// No chunk starts within a run of the trellis.
  [[nodiscard]] std::size_t start_of(std::size_t chunk) const {
    const std::size_t place = std::min(chunk * chunk_size, size());
    return on_trellis ? place - place % columns % trellis_run : place;
  }
};

}  // namespace graft::entropy::detail
