#pragma once

#include <graft/simd/detail/kernels/tile_loop.hpp>

#include <array>
#include <cstddef>

namespace graft::simd::detail {

/// What `tile_loop` and `depthwise_filter` need to know to sum floats.
template <class Set>
struct float_words {
  using v = lanes<Set>;
  using vector = typename v::floats;
  static constexpr std::size_t per_word = 1;

  /// Reads an image's elements into the lanes of a vector.
  struct reader {
    using element = float;
    explicit reader(code_format /*unused*/) {}
    static vector read(const float* from, std::size_t count) {
      return ragged<Set>::opaque(load(from, count).data);
    }
  };

  static vector zero() { return vector(0.0F); }
  static vector load(const void* from, std::size_t count = v::width) {
    return ragged<Set>::load(from, count);
  }
  static vector broadcast(const std::byte* from) { return vector(*reinterpret_cast<const float*>(from)); }
  static vector multiply_add(vector a, vector b, vector sum) { return v::multiply_add(a, b, sum); }

  template <std::size_t Rows, std::size_t Vectors>
  static void start(std::array<vector, Rows * Vectors>& sums, const panel_product& p, std::size_t row) {
    fetch_next_tile<Set, Rows, Vectors, sizeof(float)>(p.finish->output, p, row);
    fetch_next_tile<Set, Rows, Vectors, sizeof(float)>(p.finish->residual, p, row);
    if (!p.resumes)
      return for_each_vector<Set, Rows, Vectors>(0, [&](auto t, auto... /*place*/) { sums[t] = zero(); });
    const std::size_t stride = p.finish->stride;
    for_each_vector_at<Set, Rows, Vectors>(
        static_cast<const float*>(p.finish->output) + row * stride + p.place.column, stride,
        p.place.columns - (Vectors - 1) * v::width,
        [&](auto t, auto at, auto count) { sums[t] = load(at, count); });
  }

  template <std::size_t Rows, std::size_t Vectors>
  static void finish(std::array<vector, Rows * Vectors>& sums, const epilogue& e, std::size_t row,
                     std::size_t column, std::size_t columns) {
    float_finish<Set>::template store<Rows, Vectors>(sums, e, row, column,
                                                     columns - (Vectors - 1) * v::width);
    float_finish<Set>::bend(e, {row, column, Rows, columns});
  }
};

}  // namespace graft::simd::detail
