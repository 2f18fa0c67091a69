#pragma once

#include <graft/simd/detail/kernels/attention_product.hpp>
#include <graft/simd/detail/kernels/attention_rows.hpp>
#include <graft/simd/detail/kernels/math.hpp>
#include <graft/simd/detail/kernels/quantizer.hpp>
#include <graft/simd/detail/kernels/ragged.hpp>
#include <graft/simd/detail/kernels/transposition.hpp>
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

/// Packs a head's keys and values once. Then each block of queries goes through both products and the softmax
/// while its scores are in the cache.
template <class Set, bool Quantized>
class tiled_attention {
  using v = vectors<Set>;
  using m = math<Set>;
  using rows = attention_rows<Set>;
  using product = attention_product<Set, Quantized>;
  using floats = typename v::floats;
  using int32s = typename v::int32s;
  static constexpr std::size_t block = 24;
  static constexpr std::size_t per_word = Quantized ? 2 : 1;

 public:
  [[gnu::flatten]] static std::size_t scratch_size(const attention_head& head) { return layout{head}.end; }

  [[gnu::flatten]] static void run(const attention_head& given, float* scratch) {
    const attention_head head = given;  // A copy, since a vector store may alias anything.
    const layout at{head};
    pack_keys(head, at, scratch);
    pack_values(head, scratch + at.values);
    const float scale = Quantized ? head.scale * head.query.grid.scale * head.key.grid.scale : head.scale;
    float* scores = scratch + at.scores;
    std::array<float, block> factors;
    for (std::size_t first = 0; first < head.queries; first += block) {
      const std::size_t count = head.queries - first < block ? head.queries - first : block;
      const std::size_t even = count + count % 2;
      stage(head.query, first, count, even, head.depth, scratch + at.staged);
      product::multiply({scratch + at.staged, at.staged_stride, scratch, scores, at.score_stride, even,
                         words(head.depth), whole_vectors(head.keys)});
      rows::exponentiate(head, {scores, at.score_stride, first, count}, scale, factors.data());
      for (std::size_t i = 0; Quantized && i < count; ++i) {
        round_weights(scores + i * at.score_stride, head.keys, factors[i], head.weights);
        factors[i] = head.weights.scale * head.value.grid.scale;
      }
      const std::size_t width = whole_vectors(head.width);
      product::multiply({scores, at.score_stride, scratch + at.values, scratch + at.results, width, even,
                         words(head.keys), width});
      for (std::size_t i = 0; i < count; ++i) {
        const floats factor(factors[i]);
        v::for_each(head.width, [&](std::size_t j, auto lanes) {
          v::write(head.result + (first + i) * head.result_stride + j,
                   v::load(scratch + at.results + i * width + j) * factor, lanes);
        });
      }
    }
  }

 private:
  static constexpr std::size_t whole_vectors(std::size_t n) {
    return (n + v::width - 1) / v::width * v::width;
  }
  static constexpr std::size_t words(std::size_t n) { return (n + per_word - 1) / per_word; }

  /// Offsets into the scratch memory, which starts with the keys.
  struct layout {
    explicit layout(const attention_head& head)
        : staged_stride{words(whole_vectors(head.depth))},
          score_stride{whole_vectors(head.keys) | 16U},  // Rows a power of two apart would share cache sets.
          values{words(head.depth) * whole_vectors(head.keys)},
          staged{values + words(head.keys) * whole_vectors(head.width)},
          scores{staged + (block + product::panel) * staged_stride},
          results{scores + block * score_stride},
          end{results + block * whole_vectors(head.width)} {}

    std::size_t staged_stride;
    std::size_t score_stride;
    std::size_t values;
    std::size_t staged;
    std::size_t scores;
    std::size_t results;
    std::size_t end;
  };

  static void store_elements(floats x, float* row, std::size_t index) {
    if constexpr (Quantized) {
      ragged<Set>::template store_narrowed<std::int16_t>(xsimd::nearbyint_as_int(x), row + index / 2,
                                                         v::width);
    } else {
      x.store_unaligned(row + index);
    }
  }

  /// Calls `take(row, column, elements)` for `count` rows, and with zeros for those up to `padded_count`.
  /// Quantized elements are codes less their zero point.
  template <class Take>
  static void read_rows(const head_matrix matrix, std::size_t first, std::size_t count,
                        std::size_t padded_count, std::size_t size, const Take& take) {
    const auto each_row = [&]<class T>(T, auto convert) {
      for (std::size_t row = 0; row < count; ++row) {
        rows::template with_row<T>(matrix, first + row, [&](auto read) {
          v::for_each(size, [&](std::size_t i, auto lanes) {
            take(row, i, v::padded(convert(read(i, lanes)), lanes, floats(0.0F)));
          });
        });
      }
    };
    if constexpr (Quantized) {
      const floats zero_point(matrix.grid.zero_point);
      const auto centred = [&](floats code) { return code - zero_point; };
      if (!matrix.has_bytes) {
        const quantizer<Set> grid{floats(matrix.grid.scale), zero_point, matrix.grid.is_signed};
        each_row(float{}, [&](floats x) { return grid.centred(x); });
      } else if (matrix.grid.is_signed) {
        each_row(std::int8_t{}, centred);
      } else {
        each_row(std::uint8_t{}, centred);
      }
    } else {
      each_row(float{}, [](floats x) { return x; });
    }
    for (std::size_t row = count; row < padded_count; ++row) {
      for (std::size_t i = 0; i < size; i += v::width) take(row, i, floats(0.0F));
    }
  }

  /// Copies rows, as words.
  [[gnu::noinline, gnu::flatten]] static void stage(const head_matrix& matrix, std::size_t first,
                                                    std::size_t count, std::size_t padded_count,
                                                    std::size_t size, float* to) {
    const std::size_t stride = words(whole_vectors(size));
    read_rows(matrix, first, count, padded_count, size,
              [=](std::size_t row, std::size_t i, floats x) { store_elements(x, to + row * stride, i); });
  }

  static void pack_keys(const attention_head& head, const layout& at, float* scratch) {
    for (std::size_t first = 0; first < head.keys; first += product::panel) {
      const std::size_t count = head.keys - first < product::panel ? head.keys - first : product::panel;
      const std::size_t columns = whole_vectors(count);
      stage(head.key, first, count, columns, head.depth, scratch + at.staged);
      transposer<Set, std::uint32_t>::run({reinterpret_cast<const std::byte*>(scratch + at.staged),
                                           at.staged_stride * sizeof(float),
                                           reinterpret_cast<std::byte*>(scratch + first * words(head.depth)),
                                           columns * sizeof(float), columns, words(head.depth)});
    }
  }

  static void pack_values(const attention_head& head, float* to) {
    const std::size_t element_size = head.value.has_bytes ? 1 : sizeof(float);
    for (std::size_t first = 0; first < head.width; first += product::panel) {
      const std::size_t count = head.width - first < product::panel ? head.width - first : product::panel;
      const std::size_t stride = whole_vectors(count);
      float* panel = to + first * words(head.keys);
      head_matrix part = head.value;
      part.data += first * part.column_stride * element_size;
      if constexpr (Quantized) {
        read_rows(part, 0, head.keys, head.keys, count, [=](std::size_t row, std::size_t i, floats x) {
          float* pairs = panel + row / 2 * stride + i;
          const int32s code = xsimd::nearbyint_as_int(x);
          const int32s both = row % 2 == 0 ? code & int32s(0xffff) : v::as_int32s(pairs) | (code << 16);
          std::memcpy(pairs, &both.data, sizeof both);
        });
      } else {
        stage(part, 0, head.keys, head.keys, count, panel);
      }
    }
  }

  /// In place. As in QuantizeLinear, NaN gets the lowest code.
  static void round_weights(float* row, std::size_t size, float factor, byte_grid grid) {
    const floats lowest((grid.is_signed ? -128.0F : 0.0F) - grid.zero_point);
    const floats highest = lowest + floats(255.0F);
    const floats per_code(factor / grid.scale);
    for (std::size_t i = 0; i < size; i += v::width)
      store_elements(m::at_most(m::at_least(lowest, v::load(row + i) * per_code), highest), row, i);
  }
};

template <class Set>
const attention_kernels& attention_kernels::of() {
  static constexpr attention_kernels table{tiled_attention<Set, false>::scratch_size,
                                           tiled_attention<Set, false>::run, tiled_attention<Set, true>::run,
                                           attention_rows<Set>::run};
  return table;
}

}  // namespace graft::simd::detail

#pragma GCC diagnostic pop
