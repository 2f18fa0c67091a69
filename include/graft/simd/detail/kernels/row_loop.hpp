#pragma once

#include <graft/simd/detail/kernels/float_words.hpp>
#include <graft/simd/detail/tables/dense.hpp>

#include <array>
#include <cstddef>

namespace graft::simd::detail {

/// One row of floats times several panels at once. With one panel, each sum would wait for its last step.
template <class Set>
class row_loop {
  using words = float_words<Set>;
  static constexpr std::size_t columns = tile_loop<Set, words>::described().panel_columns;
  static constexpr std::size_t vectors = columns / lanes<Set>::width;
  static constexpr std::size_t panels = 8 / vectors;

 public:
  static constexpr row_product described() { return {panels, multiply}; }

 private:
  [[gnu::flatten]] static void multiply(const float* row, std::size_t depth, const std::byte* first_panel,
                                        const epilogue& finish, std::size_t column) {
    const auto each = [](auto visit) { for_each_vector<Set, panels, vectors>(0, visit); };
    const auto* weights = reinterpret_cast<const float*>(first_panel);
    std::array<typename words::vector, panels * vectors> sums;
    each([&](auto t, auto... /*place*/) { sums[t] = words::zero(); });
    for (std::size_t k = 0; k < depth; ++k, weights += columns) {
      const typename words::vector x(row[k]);
      each([&](auto t, auto panel, auto j, auto /*count*/) {
        sums[t] = words::multiply_add(x, words::load(weights + panel * depth * columns + j), sums[t]);
      });
    }
    words::template finish<1, panels * vectors>(sums, finish, 0, column, panels * columns);
  }
};

}  // namespace graft::simd::detail
