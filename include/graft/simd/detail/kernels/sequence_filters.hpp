#pragma once

#include <graft/simd/detail/kernels/float_finish.hpp>
#include <graft/simd/detail/kernels/real_fft.hpp>
#include <graft/simd/detail/kernels/winograd_line.hpp>
#include <graft/simd/detail/tables/sequence_filters.hpp>

#include <algorithm>
#include <array>
#include <cstddef>

namespace graft::simd::detail {

/// Winograd's F(4, 3).
template <class Set>
struct winograd_method {
  using along = winograd_line<Set, 4>;
  static constexpr std::size_t span = 6;
  static constexpr std::size_t points = 6;
  static constexpr std::size_t least_taps = 3;
  static constexpr std::size_t most_taps = 3;

  static void of_filter(const auto& load, const auto& store) {
    store_all(along::of_filter({load(0), load(1), load(2)}), store);
  }
  static void of_input(const auto& load, const auto& store) {
    store_all(along::of_input(load_all(load)), store);
  }
  static void of_products(const auto& load, const auto& store) {
    store_all(along::of_products(load_all(load)), store);
  }

 private:
  static typename along::template line<6> load_all(const auto& load) {
    return {load(0), load(1), load(2), load(3), load(4), load(5)};
  }
  static void store_all(const auto& line, const auto& store) {
#pragma GCC unroll 6
    for (std::size_t i = 0; i < line.size(); ++i) store(i, line[i]);
  }
};

/// Overlap-save: the spectrum of a tile times the conjugate of the filter's. Unlike Winograd's real points,
/// the roots of unity lose no accuracy as the tile grows. Points 0 and 1 are the two real bins. Each other
/// bin takes three products, by Gauss's (a + bi)(c - di) = (a + b)c - b(c - d) + ((a + b)c - a(c + d))i.
template <class Set, std::size_t Size>
struct fourier_method {
  using fft = real_fft<Set>;
  using floats = typename lanes<Set>::floats;
  static constexpr std::size_t span = Size;
  static constexpr std::size_t points = 3 * Size / 2 - 1;
  static constexpr std::size_t least_taps = 1;
  static constexpr std::size_t most_taps = Size;

  static void of_filter(const auto& load, const auto& store) {
    const auto scaled = [&](std::size_t tap) { return load(tap) * floats(1.0F / Size); };
    spread(fft::template forward<Size>(scaled), store, [](floats c, floats d) {
      return std::array{c, c - d, c + d};
    });
  }

  static void of_input(const auto& load, const auto& store) {
    spread(fft::template forward<Size>(load), store, [](floats a, floats b) {
      return std::array{a + b, b, a};
    });
  }

  static void of_products(const auto& load, const auto& store) {
    typename fft::template line<Size> spectrum;
    spectrum[0] = load(0);
    spectrum[Size / 2] = load(1);
#pragma GCC unroll 16
    for (std::size_t k = 1; k < Size / 2; ++k) {
      const floats common = load(3 * k - 1);
      spectrum[k] = common - load(3 * k);
      spectrum[Size - k] = common - load(3 * k + 1);
    }
    fft::template inverse<Size>(spectrum, store);
  }

 private:
  static void spread(const typename fft::template line<Size>& spectrum, const auto& store, auto points_of) {
    store(0, spectrum[0]);
    store(1, spectrum[Size / 2]);
#pragma GCC unroll 16
    for (std::size_t k = 1; k < Size / 2; ++k) {
      const auto [first, second, third] = points_of(spectrum[k], spectrum[Size - k]);
      store(3 * k - 1, first);
      store(3 * k, second);
      store(3 * k + 1, third);
    }
  }
};

/// Runs the transforms of a method on vectors of channels.
template <class Set, class Method>
class sequence_filter {
  using v = lanes<Set>;
  using edge = ragged<Set>;
  using floats = typename v::floats;

 public:
  static constexpr sequence_transforms described() {
    return {Method::span, Method::points, Method::least_taps, Method::most_taps, filters, input, output};
  }

 private:
  static auto store_points(float* to, std::size_t stride) {
    return [=](std::size_t point, floats x) { x.store_unaligned(to + point * stride); };
  }

  [[gnu::flatten]] static void filters(const float* from, std::size_t taps, std::size_t size, float* to,
                                       std::size_t stride) {
    for (std::size_t i = 0; i < size; i += v::width) {
      Method::of_filter(
          [&](std::size_t tap) { return tap < taps ? v::load(from + tap * size + i) : floats(0.0F); },
          store_points(to + i, stride));
    }
  }

  [[gnu::flatten]] static void input(const sequence_tile& tile, float* to, std::size_t stride) {
    const std::size_t channels = tile.channels;
    std::array<const float*, Method::span> rows;
    for (std::size_t i = 0; i < Method::span; ++i) rows[i] = tile.row(i);
    for (std::size_t c = 0; c < channels; c += v::width) {
      const std::size_t count = std::min(v::width, channels - c);
      Method::of_input([&](std::size_t i) { return edge::load(rows[i] + c, count); },
                       store_points(to + c, stride));
    }
  }

  [[gnu::flatten]] static bool output(const float* from, std::size_t stride, const epilogue& given,
                                      region place) {
    const epilogue finish = given;
    floats total(0.0F);
    for (std::size_t c = 0; c < place.columns; c += v::width) {
      const std::size_t count = std::min(v::width, place.columns - c);
      std::array<std::array<floats, 1>, Method::span> sums;
      Method::of_products([&](std::size_t point) { return edge::load(from + point * stride + c, count); },
                          [&](std::size_t i, floats sum) { sums[i][0] = sum; });
      for (std::size_t i = 0; i < place.rows; ++i) {
        std::array<floats, 1> row = sums[i];
        total += row[0];
        float_finish<Set>::template store<1, 1>(row, finish, place.row + i, place.column + c, count);
      }
    }
    float_finish<Set>::bend(given, place);
    return is_finite(v::sum(total));
  }
};

template <class Set>
const sequence_filter_kernels& sequence_filter_kernels::of() {
  static constexpr sequence_filter_kernels table{
      {sequence_filter<Set, winograd_method<Set>>::described(),
       sequence_filter<Set, fourier_method<Set, 8>>::described(),
       sequence_filter<Set, fourier_method<Set, 16>>::described(),
       sequence_filter<Set, fourier_method<Set, 32>>::described()}};
  return table;
}

}  // namespace graft::simd::detail
