#pragma once

#include <graft/simd/detail/dense/run_strip.hpp>
#include <graft/simd/detail/kernels/integer_words.hpp>

#include <array>
#include <cstddef>
#include <cstdint>

namespace graft::simd::detail {

/// Words of four bytes, for a set that can only sum their pairs in 16 bits. The panel is made of
/// `run_strip`s. A left operand whose rows have gaps has a segment for each word.
template <class Set, bool HasGaps>
struct run_words : integer_words<Set, 4> {
  using base = integer_words<Set, 4>;
  using typename base::dot;
  using typename base::vector;

  template <std::size_t Rows, std::size_t Vectors>
  static void add_panel(std::array<vector, Rows * Vectors>& sums,
                        const std::array<const std::byte*, Rows>& rows, const panel_product& p,
                        upcoming_memory& upcoming) {
    const std::byte* next = p.panel;
    upcoming.step /= Vectors;
#pragma GCC unroll 4
    for (std::size_t j = 0; j < Vectors; ++j) {
      const auto* header = reinterpret_cast<const run_strip*>(next);
      walk<Rows> at{rows,
                    {},
                    p.left.segment_offsets,
                    reinterpret_cast<const std::uint16_t*>(header + 1),
                    next + header->header_size,
                    upcoming};
      each<Rows>([&](auto i) { at.sums[i] = sums[i * Vectors + j]; });
      at.template add_runs<run_strip::longest_run>(*header);
      each<Rows>([&](auto i) { sums[i * Vectors + j] = at.sums[i]; });
      next = at.weights;
      upcoming = at.upcoming;
    }
  }

 private:
  template <std::size_t Count>
  [[gnu::always_inline]] static void each(auto visit) {
    for_each_vector<Set, Count, 1>(0, [&](auto t, auto... /*place*/) { visit(t); });
  }

  template <std::size_t Rows>
  struct walk {
    std::array<const std::byte*, Rows> rows;
    std::array<vector, Rows> sums;
    const std::size_t* offsets;
    const std::uint16_t* words;
    const std::byte* weights;
    upcoming_memory upcoming;

    /// Those of this length, and then the shorter ones.
    template <std::size_t Length>
    void add_runs(const run_strip& header) {
      for (const std::uint16_t* end = words + Length * header.runs[Length - 1]; words != end;
           words += Length) {
        upcoming.fetch<Set>(Length);
        add_run<Length>();
        weights += Length * sizeof(vector);
      }
      if constexpr (Length > 1) add_runs<Length - 1>(header);
    }

    template <std::size_t Length>
    void add_run() {
      std::array<typename dot::halves, Rows> partial;
      each<Length>([&](auto k) {
        const vector weight = base::load(weights + k * sizeof(vector));
        const std::size_t offset = HasGaps ? offsets[words[k]] : words[k] * word_size;
        each<Rows>([&](auto i) {
          const auto products = dot::of_byte_pairs(base::broadcast(rows[i] + offset), weight);
          partial[i] = ragged<Set>::opaque(k == 0 ? products : partial[i] + products);
        });
      });
      each<Rows>([&](auto i) { sums[i] = dot::add_widened(sums[i], partial[i]); });
    }
  };
};

/// Loads limit the loop, so rows without gaps have one of their own, which looks nothing up.
template <class Set>
constexpr arithmetic run_arithmetic() {
  arithmetic words = tile_loop<Set, run_words<Set, false>>::described();
  words.multiply = [](const panel_product& p) {
    if (p.left.segment_words == p.depth) return tile_loop<Set, run_words<Set, false>>::multiply(p);
    tile_loop<Set, run_words<Set, true>>::multiply(p);
  };
  return words;
}

}  // namespace graft::simd::detail
