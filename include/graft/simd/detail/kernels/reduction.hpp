#pragma once

#include <graft/simd/detail/kernels/math.hpp>
#include <graft/simd/detail/kernels/softmax.hpp>
#include <graft/simd/detail/kernels/vectors.hpp>
#include <graft/simd/detail/tables/reduction.hpp>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>

// g++ 12 warns about the deliberately undefined operand inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

namespace graft::simd::detail {

/// Reductions along a contiguous row.
template <class Set>
class row_reductions {
  using v = vectors<Set>;
  using m = math<Set>;
  using passes = softmax_passes<Set>;
  using floats = typename v::floats;

 public:
  template <reduction Kind>
  static floats neutral() {
    constexpr float infinity = std::numeric_limits<float>::infinity();
    return floats(Kind == reduction::sum ? 0 : Kind == reduction::least ? infinity : -infinity);
  }

  template <reduction Kind>
  static floats combine(floats a, floats b) {
    return Kind == reduction::sum ? a + b : Kind == reduction::least ? v::least(a, b) : v::greatest(a, b);
  }

  [[gnu::flatten]] static void softmax(const float* x, float* y, std::size_t size) {
    const floats factor =
        m::divide(floats(1.0F), passes::write_powers(x, y, size, passes::greatest(x, size)));
    v::for_each(size,
                [&](std::size_t i, auto count) { v::write(y + i, v::read(y + i, count) * factor, count); });
  }

  [[gnu::flatten]] static void log_softmax(const float* x, float* y, std::size_t size) {
    const floats top = passes::greatest(x, size);
    // The powers that are 1 are counted apart, or the log of a probability near 1 would round to 0.
    const floats zero(0.0F);
    const floats one(1.0F);
    floats ones = zero;
    floats others = zero;
    passes::sum_of_powers(x, size, top, [&](std::size_t /*index*/, floats powers, auto count) {
      const floats power = v::padded(powers, count, zero);
      ones += xsimd::select(power == one, one, zero);
      others += xsimd::select(power == one, zero, power);
    });
    const floats shift(__builtin_log1pf(v::first(v::settled(v::total(ones) - one) + v::total(others))));
    v::for_each(size, [&](std::size_t i, auto count) {
      v::write(y + i, v::read(x + i, count) - top - shift, count);
    });
  }

  [[gnu::flatten]] static void normalize(const norm_row& given) {
    const norm_row row = given;  // A copy, since a vector store may alias anything.
    const float* x = row.addend != nullptr ? row.y : row.x;
    if (row.addend != nullptr) {
      v::for_each(row.size, [&](std::size_t i, auto count) {
        v::write(row.y + i, v::read(row.x + i, count) + v::read(row.addend + i, count), count);
      });
    }
    // Measuring from one of the elements keeps a large mean from swamping a small deviation.
    const floats length(static_cast<float>(row.size));
    const floats origin(row.centres ? x[0] : 0);
    const auto offset = [&](std::size_t i, auto count) { return v::read(x + i, count) - origin; };
    const floats mean =
        row.centres ? m::divide(fold<reduction::sum>(row.size, offset), length) : floats(0.0F);
    const floats squares = fold<reduction::sum>(row.size, [&](std::size_t i, auto count) {
      const floats deviation = offset(i, count) - mean;
      return deviation * deviation;
    });
    const floats factor = m::divide(floats(1.0F), m::sqrt(m::divide(squares, length) + floats(row.epsilon)));
    v::for_each(row.size, [&](std::size_t i, auto count) {
      const floats bias = row.bias != nullptr ? v::read(row.bias + i, count) : floats(0.0F);
      v::write(row.y + i,
               v::multiply_add((offset(i, count) - mean) * factor, v::read(row.scale + i, count), bias),
               count);
    });
  }

  template <reduction Kind>
  [[gnu::flatten]] static float reduce(const float* x, std::size_t size, float factor) {
    return factor *
           v::first(fold<Kind>(size, [&](std::size_t i, auto count) { return v::read(x + i, count); }));
  }

  [[gnu::flatten]] static void widen_range(const float* x, std::size_t size, float& low, float& high) {
    floats lows(low);
    floats highs(high);
    v::for_each(size, [&](std::size_t i, auto count) {
      const floats next = v::read(x + i, count);
      lows = m::at_most(lows, v::padded(next, count, lows));
      highs = m::at_least(highs, v::padded(next, count, highs));
    });
    low = v::first(v::across(lows, m::at_most));
    high = v::first(v::across(highs, m::at_least));
  }

 private:
  /// Folds in blocks, so that the error of a long sum stays small.
  template <reduction Kind, class Element>
  static floats fold(std::size_t size, const Element& element) {
    constexpr std::size_t block = 256 * v::width;
    floats all = neutral<Kind>();
    for (std::size_t start = 0; start < size; start += block) {
      floats even = neutral<Kind>();
      floats odd = even;
      v::for_each(size - start < block ? size - start : block, [&](std::size_t i, auto count) {
        const floats next = combine<Kind>(even, v::padded(element(start + i, count), count, neutral<Kind>()));
        even = odd;  // Two chains take turns, which hides the latency.
        odd = next;
      });
      all = combine<Kind>(all, combine<Kind>(even, odd));
    }
    return v::across(all, combine<Kind>);
  }
};

/// Reductions across runs, as of the channels of the pixels in a pooling window.
template <class Set>
class run_reductions {
  using v = vectors<Set>;
  using rows = row_reductions<Set>;
  using floats = typename v::floats;
  using int32s = typename v::int32s;

 public:
  template <reduction Kind>
  [[gnu::flatten]] static void reduce(const strided_runs& given, float factor, float* y) {
    const strided_runs runs = given;
    v::for_each(runs.size, [&](std::size_t i, auto count) {
      floats all = rows::template neutral<Kind>();
      for (std::size_t row = 0; row < runs.rows; ++row) {
        const float* run = static_cast<const float*>(runs.data) + row * runs.row_stride + i;
        floats some = rows::template neutral<Kind>();
        for (std::size_t column = 0; column < runs.columns; ++column)
          some = rows::template combine<Kind>(some, v::read(run + column * runs.column_stride, count));
        all = rows::template combine<Kind>(all, some);
      }
      v::write(y + i, all * floats(factor), count);
    });
  }

  [[gnu::flatten]] static void column_moments(const float* x, std::size_t height, std::size_t columns,
                                              float* means, float* squares) {
    v::for_each(columns, [&](std::size_t i, auto count) {
      const auto sum_of = [&](floats origin, auto term) {
        floats even(0.0F);
        floats odd(0.0F);
        for (std::size_t row = 0; row < height; ++row) {
          const floats next = even + term(v::read(x + row * columns + i, count) - origin);
          even = odd;  // Two chains take turns, which hides the latency.
          odd = next;
        }
        return even + odd;
      };
      // Measuring from one of the elements keeps a large mean from swamping a small deviation.
      const floats first = v::read(x + i, count);
      const floats mean = first + math<Set>::divide(sum_of(first, [](floats e) { return e; }),
                                                    floats(static_cast<float>(height)));
      v::write(means + i, mean, count);
      v::write(squares + i, sum_of(mean, [](floats e) { return e * e; }), count);
    });
  }

  template <class Code>
  [[gnu::flatten]] static void sum_codes(const strided_runs& given, std::int32_t offset, float factor,
                                         float* y) {
    const strided_runs runs = given;
    v::for_each(runs.size, [&](std::size_t i, auto count) {
      int32s sum(-offset);
      for_each_run<Code>(runs, [&](const Code* run) { sum += v::widen(run + i, count); });
      v::write(y + i, xsimd::to_float(sum) * floats(factor), count);
    });
  }

  /// `Size` codes at a time. The last step may go over some again.
  template <class Code, std::size_t Size = sizeof(floats)>
  [[gnu::flatten]] static void greatest_codes(const strided_runs& given, void* y) {
    using codes = typename builtin_vector<Code, Size>::type;
    const strided_runs runs = given;
    if constexpr (Size > 1) {
      if (runs.size < Size) return greatest_codes<Code, (Size > 16 ? 16 : 1)>(runs, y);
    }
    for (std::size_t done = 0; done < runs.size; done += Size) {
      const std::size_t i = done + Size > runs.size ? runs.size - Size : done;
      codes best = codes{} + std::numeric_limits<Code>::lowest();
      for_each_run<Code>(runs, [&](const Code* run) {
        codes next;
        std::memcpy(&next, run + i, Size);
        best = next > best ? next : best;
      });
      std::memcpy(static_cast<Code*>(y) + i, &best, Size);
    }
  }

 private:
  template <class Code, class Visit>
  static void for_each_run(const strided_runs& runs, const Visit& visit) {
    for (std::size_t row = 0; row < runs.rows; ++row) {
      for (std::size_t column = 0; column < runs.columns; ++column)
        visit(static_cast<const Code*>(runs.data) + row * runs.row_stride + column * runs.column_stride);
    }
  }
};

template <class Set>
const reduction_kernels& reduction_kernels::of() {
  using rows = row_reductions<Set>;
  using across = run_reductions<Set>;
  using enum reduction;
  static constexpr reduction_kernels table{
      rows::softmax,
      rows::log_softmax,
      rows::normalize,
      {rows::template reduce<sum>, rows::template reduce<least>, rows::template reduce<greatest>},
      {across::template reduce<sum>, across::template reduce<least>, across::template reduce<greatest>},
      {across::template greatest_codes<std::uint8_t>, across::template greatest_codes<std::int8_t>},
      {across::template sum_codes<std::uint8_t>, across::template sum_codes<std::int8_t>},
      across::column_moments,
      rows::widen_range};
  return table;
}

}  // namespace graft::simd::detail

#pragma GCC diagnostic pop
