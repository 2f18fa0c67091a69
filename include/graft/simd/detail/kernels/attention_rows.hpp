#pragma once

#include <graft/simd/detail/kernels/softmax.hpp>
#include <graft/simd/detail/kernels/vectors.hpp>
#include <graft/simd/detail/tables/attention.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

// g++ 12 warns about the deliberately undefined operand inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

namespace graft::simd::detail {

/// Attention one query at a time, and the parts of it that the tiled kernel shares.
template <class Set>
class attention_rows {
  using v = vectors<Set>;
  using passes = softmax_passes<Set>;
  using floats = typename v::floats;

 public:
  /// Calls `body(read)`, where `read(column, count)` gives part of a row, whose elements are `T`.
  template <class T, class Body>
  static void with_row(const head_matrix& matrix, std::size_t row, const Body& body) {
    const T* start = reinterpret_cast<const T*>(matrix.data) + row * matrix.row_stride;
    const std::size_t stride = matrix.column_stride;
    if (stride == 1)
      return body([=](std::size_t column, auto count) { return v::read(start + column, count); });
    body([=](std::size_t column, auto count) { return gather(start + column * stride, stride, count); });
  }

  /// The products of `count` queries from `first` on. Each row has room for whole vectors.
  struct score_rows {
    float* data;
    std::size_t stride;
    std::size_t first;
    std::size_t count;
  };

  /// Turns each row into exp(score - greatest score), and gives 1 over its sum. Each pass goes over all the
  /// rows, so that the processor overlaps their long chains of dependent steps.
  [[gnu::noinline, gnu::flatten]] static void exponentiate(const attention_head& head, score_rows scores,
                                                           float scale, float* factors) {
    const std::size_t size = head.keys;
    if (head.hidden.data != nullptr) {
      hide(head, scores, floats(scale));
      scale = 1;
    }
    for (std::size_t r = 0; r < scores.count; ++r) {
      float* row = scores.data + r * scores.stride;
      const auto finish = [&](auto bias) {
        factors[r] = v::first(passes::greatest(size, [&](std::size_t i, auto count) {
          const floats score = v::multiply_add(v::load(row + i), floats(scale), bias(i, count));
          score.store_unaligned(row + i);
          return score;
        }));
      };
      if (head.bias.data != nullptr) {
        with_row<float>(head.bias, scores.first + r, finish);
      } else if (scale != 1) {
        finish([](auto...) { return floats(0.0F); });
      } else {
        factors[r] = v::first(passes::greatest(row, size));
      }
    }
    for (std::size_t r = 0; r < scores.count; ++r) {
      float* row = scores.data + r * scores.stride;
      factors[r] = 1 / v::first(passes::write_powers(row, row, size, floats(factors[r])));
      if (head.nan_to_zero && xsimd::any(v::is_nan(floats(factors[r])))) {
        std::memset(row, 0, size * sizeof(float));
        factors[r] = 1;
      }
    }
  }

  [[gnu::flatten]] static void run(const attention_head& given, float* scores) {
    const attention_head head = given;  // A copy, since a vector store may alias anything.
    for (std::size_t query = 0; query < head.queries; ++query) {
      const float* q = row_of(head.query, query);
      for (std::size_t key = 0; key < head.keys; ++key) {
        const float* k = row_of(head.key, key);
        floats sum(0.0F);
        v::for_each(head.depth, [&](std::size_t i, auto count) {
          sum = v::multiply_add(v::read(q + i, count), v::read(k + i, count), sum);
        });
        scores[key] = v::first(v::total(sum));
      }
      floats(0.0F).store_unaligned(scores + head.keys);
      float factor = 0;
      exponentiate(head, {scores, 0, query, 1}, head.scale, &factor);
      v::for_each(head.width, [&](std::size_t i, auto count) {
        floats even(0.0F);
        floats odd(0.0F);
        for (std::size_t key = 0; key < head.keys; ++key) {
          const floats next =
              v::multiply_add(floats(scores[key]), v::read(row_of(head.value, key) + i, count), even);
          even = odd;  // Two chains take turns, which hides the latency.
          odd = next;
        }
        v::write(head.result + query * head.result_stride + i, (even + odd) * floats(factor), count);
      });
    }
  }

 private:
  static void hide(const attention_head& head, score_rows scores, floats scale) {
    const floats fill(head.fill);
    for (std::size_t r = 0; r < scores.count; ++r) {
      float* row = scores.data + r * scores.stride;
      with_row<std::uint8_t>(head.hidden, scores.first + r, [&](auto hidden) {
        v::for_each(head.keys, [&](std::size_t i, auto count) {
          xsimd::select(hidden(i, count) == floats(0.0F), v::load(row + i) * scale, fill)
              .store_unaligned(row + i);
        });
      });
    }
  }

  static const float* row_of(const head_matrix& matrix, std::size_t row) {
    return reinterpret_cast<const float*>(matrix.data) + row * matrix.row_stride;
  }

  template <class T>
  [[gnu::noinline, gnu::flatten]] static floats gather(const T* from, std::size_t stride, std::size_t count) {
    std::array<float, v::width> some{};
    for (std::size_t i = 0; i < count; ++i) some[i] = static_cast<float>(from[i * stride]);
    return v::load(&some);
  }
};

}  // namespace graft::simd::detail

#pragma GCC diagnostic pop
