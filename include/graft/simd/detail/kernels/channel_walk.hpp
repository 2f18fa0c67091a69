#pragma once

#include <graft/simd/detail/kernels/lanes.hpp>
#include <graft/simd/detail/kernels/ragged.hpp>
#include <graft/simd/detail/kernels/vectors.hpp>
#include <graft/simd/detail/tables/channels.hpp>

#include <array>
#include <cstddef>
#include <limits>
#include <type_traits>

// g++ 12 warns about the deliberately undefined operand inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

namespace graft::simd::detail {

/// The two ways to walk a block. `Step` is the arithmetic on one vector: it is made from the scales, zero
/// points and settings, updates its statistics, and returns codes unless its `code` type is void.
template <class Set, class Step>
class channel_walk {
  using v = lanes<Set>;
  using floats = typename v::floats;
  using code = typename Step::code;
  static constexpr std::size_t count = Step::folds.size();
  // In floats. With this much arithmetic per load, the processor does not run far enough ahead by itself.
  static constexpr std::size_t line = 16;
  static constexpr std::size_t read_ahead = 1024;
  using statistics = std::array<floats, count>;

 public:
  static constexpr channel_pass pass() {
    return {Step::folds.data(), count, code_size(), by_runs, by_columns};
  }

 private:
  static constexpr std::size_t code_size() {
    if constexpr (std::is_void_v<code>) {
      return 0;
    } else {
      return sizeof(code);
    }
  }

  /// Calls `body` with each index below `N` as a constant, so that arrays stay in registers.
  template <std::size_t N, class Body>
  static void unrolled(const Body& body) {
    if constexpr (N > 0) {
      unrolled<N - 1>(body);
      body(std::integral_constant<std::size_t, N - 1>{});
    }
  }

  static statistics nothing_seen() {
    constexpr float huge = std::numeric_limits<float>::max();
    statistics seen;
    unrolled<count>([&](auto s) {
      seen[s] = floats(Step::folds[s] == fold::sum ? 0.0F : Step::folds[s] == fold::least ? huge : -huge);
    });
    return seen;
  }

  static float fold_lanes(fold how, floats x) {
    if (how == fold::sum) return v::sum(x);
    return vectors<Set>::first(
        vectors<Set>::across(x, [how](floats a, floats b) { return fold_vectors(how, a, b); }));
  }

  static floats fold_vectors(fold how, floats a, floats b) {
    return how == fold::sum ? a + b : how == fold::least ? xsimd::min(a, b) : xsimd::max(a, b);
  }

  static void visit(const channel_block& block, const Step& step, std::size_t at, std::size_t size,
                    statistics& seen) {
    const std::byte* from = block.values + at * sizeof(float);
    // Left to itself, g++ would load it again for each use, and a weight in a file straddles cache lines.
    const floats x = ragged<Set>::opaque((size == v::width ? v::load(from) : v::load(from, size)).data);
    if constexpr (std::is_void_v<code>) {
      step(x, seen);
    } else {
      v::template store_narrowed<code>(step(x, seen), block.codes + at * sizeof(code), size);
    }
  }

  static void visit_end_of_run(const channel_block& block, const Step& step, std::size_t at, std::size_t size,
                               statistics& seen) {
    static constexpr std::array<float, 16> lane_numbers{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    statistics updated = seen;
    visit(block, step, at, size, updated);
    const auto real = v::load(lane_numbers.data()) < floats(static_cast<float>(size));
    unrolled<count>([&](auto s) { seen[s] = xsimd::select(real, updated[s], seen[s]); });
  }

  [[gnu::flatten]] static void by_runs(const channel_block& given) {
    const channel_block block = given;  // A copy, since a store of codes may alias anything.
    for (std::size_t channel = 0; channel < block.channels; ++channel) {
      const Step step{floats(block.scales[channel]), floats(block.zero_points[channel]), block.settings};
      std::array<statistics, Step::chains> seen;
      unrolled<Step::chains>([&](auto chain) { seen[chain] = nothing_seen(); });
      for (std::size_t row = 0; row < block.rows; ++row) {
        std::size_t at = row * block.row_stride + channel * block.channel_stride;
        const std::size_t end = at + block.length;
        for (; at + Step::chains * v::width <= end; at += Step::chains * v::width) {
          unrolled<(Step::chains * v::width + line - 1) / line>(
              [&](auto i) { v::prefetch(block.values, (at + read_ahead + i * line) * sizeof(float)); });
          unrolled<Step::chains>(
              [&](auto chain) { visit(block, step, at + chain * v::width, v::width, seen[chain]); });
        }
        for (; at + v::width <= end; at += v::width) visit(block, step, at, v::width, seen[0]);
        if (at < end) visit_end_of_run(block, step, at, end - at, seen[0]);
      }
      unrolled<count>([&](auto s) {
        floats all = seen[0][s];
        unrolled<Step::chains - 1>(
            [&](auto chain) { all = fold_vectors(Step::folds[s], all, seen[chain + 1][s]); });
        block.results[s * block.results_stride + channel] = fold_lanes(Step::folds[s], all);
      });
    }
  }

  template <std::size_t Rows>
  static void visit_columns(const channel_block& block, std::size_t row, std::size_t column,
                            std::size_t size) {
    const Step step{v::load(block.scales + column), v::load(block.zero_points + column), block.settings};
    float* results = block.results + column;
    statistics seen;
    unrolled<count>([&](auto s) { seen[s] = v::load(results + s * block.results_stride); });
    unrolled<Rows>([&](auto i) { visit(block, step, (row + i) * block.row_stride + column, size, seen); });
    unrolled<count>([&](auto s) { seen[s].store_unaligned(results + s * block.results_stride); });
  }

  /// Goes along a few rows at once: the reads stay sequential, and the rows share one update of the results.
  [[gnu::flatten]] static void by_columns(const channel_block& given) {
    constexpr std::size_t group = 4;
    const channel_block block = given;
    const statistics start = nothing_seen();
    for (std::size_t column = 0; column < block.channels; column += v::width) {
      unrolled<count>(
          [&](auto s) { start[s].store_unaligned(block.results + s * block.results_stride + column); });
    }
    const std::size_t whole = block.channels - block.channels % v::width;
    std::size_t row = 0;
    for (; row + group <= block.rows; row += group) {
      // The next group is fetched meanwhile, in the order of memory.
      std::size_t ahead = (row + group) * block.row_stride;
      std::size_t ahead_end = ahead + whole;
      for (std::size_t column = 0; column < whole; column += v::width) {
        unrolled<group * v::width / line>(
            [&](auto i) { v::prefetch(block.values, (ahead + i * line) * sizeof(float)); });
        ahead += group * v::width;
        if (ahead >= ahead_end) {
          ahead_end += block.row_stride;
          ahead = ahead_end - whole;
        }
        visit_columns<group>(block, row, column, v::width);
      }
    }
    for (; row < block.rows; ++row) {
      for (std::size_t column = 0; column < whole; column += v::width)
        visit_columns<1>(block, row, column, v::width);
    }
    if (whole == block.channels) return;
    for (row = 0; row < block.rows; ++row) visit_columns<1>(block, row, whole, block.channels - whole);
  }
};

}  // namespace graft::simd::detail

#pragma GCC diagnostic pop
