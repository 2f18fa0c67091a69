#include <graft/simd/gemm.hpp>
#include <graft/simd/reference/gemm.hpp>

#include <doctest/doctest.h>

#include <array>
#include <cstring>
#include <vector>

namespace {

using graft::thread_pool;
using graft::simd::matrix_view;

enum class layout { row_major, transposed, scattered };

/// Multiples of `unit`, with no slack after the last element so that a sanitizer sees any overrun.
struct matrix {
  matrix(std::size_t rows, std::size_t columns, layout order, float unit)
      : row_stride{order == layout::transposed ? 1 : 2 * columns + 1},
        column_stride{order == layout::transposed  ? rows
                      : order == layout::scattered ? 2U
                                                   : 1U},
        values(rows * columns == 0 ? 0 : (rows - 1) * row_stride + (columns - 1) * column_stride + 1) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = unit * (static_cast<float>((i + rows) * 2654435761U % 1021 % 17) - 8);
    }
  }

  [[nodiscard]] matrix_view view() const { return {values.data(), row_stride, column_stride}; }

  std::size_t row_stride;
  std::size_t column_stride;
  std::vector<float> values;
};

constexpr float untouched = 0.5F;

std::vector<float> multiply(std::size_t m, std::size_t n, std::size_t k, const matrix& a, const matrix& b,
                            thread_pool& pool) {
  std::vector<float> c(m * (n + 1), untouched);
  graft::simd::gemm(m, n, k, a.view(), b.view(), c.data(), n + 1, pool);
  return c;
}

void check_exact(std::size_t m, std::size_t n, std::size_t k) {
  for (const layout a_order : {layout::row_major, layout::transposed, layout::scattered}) {
    for (const layout b_order : {layout::row_major, layout::transposed, layout::scattered}) {
      const matrix a{m, k, a_order, 1};
      const matrix b{k, n, b_order, 1};
      std::vector<float> expected(m * (n + 1), untouched);
      graft::simd::reference::gemm(m, n, k, a.view(), b.view(), expected.data(), n + 1);
      INFO(m, " x ", n, " x ", k, ", layouts ", static_cast<int>(a_order), " and ",
           static_cast<int>(b_order));
      CHECK(multiply(m, n, k, a, b, thread_pool::serial()) == expected);
    }
  }
}

}  // namespace

// Sums of small integers are exact in any order, so these need no tolerance.
TEST_CASE("gemm equals its reference at every edge of a tile") {
  for (std::size_t m = 0; m <= 9; ++m) {
    for (const std::size_t n : {0U, 1U, 2U, 4U, 7U, 8U, 13U, 16U, 17U, 32U, 49U}) {
      for (const std::size_t k : {0U, 1U, 19U}) check_exact(m, n, k);
    }
  }
}

TEST_CASE("gemm equals its reference at every edge of a block") {
  check_exact(7, 21, 256);
  check_exact(13, 9, 513);
  check_exact(7, 401, 5);
  check_exact(2, 1031, 18);
  check_exact(1031, 1, 18);
}

TEST_CASE("gemm gives the same bytes at any thread count" * doctest::test_suite("large")) {
  thread_pool two{2};
  thread_pool eight{8};
  for (const auto& [m, n, k] :
       {std::array<std::size_t, 3>{67, 211, 300}, {301, 19, 270}, {1, 2101, 523}, {2101, 1, 523}}) {
    for (const layout order : {layout::row_major, layout::transposed}) {
      const matrix a{m, k, layout::row_major, 0.1F};
      const matrix b{k, n, order, 0.3F};
      const std::vector<float> expected = multiply(m, n, k, a, b, thread_pool::serial());
      for (thread_pool* pool : {&two, &eight}) {
        CHECK(std::memcmp(multiply(m, n, k, a, b, *pool).data(), expected.data(),
                          expected.size() * sizeof(float)) == 0);
      }
    }
  }
}
