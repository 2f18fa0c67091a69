#pragma once

#include <graft/simd/detail/kernels/float_finish.hpp>

#include <array>
#include <cstddef>
#include <cstdint>

namespace graft::simd::detail {

/// Reads codes of either sign with the one instruction that widens unsigned bytes.
template <class Set>
class code_reader {
  using int32s = typename lanes<Set>::int32s;

 public:
  code_reader(bool is_signed, int32s zero) : flip_(is_signed ? 128 : 0), zero_{zero + flip_} {}
  explicit code_reader(code_format format) : code_reader{format.is_signed, int32s(format.zero)} {}

  [[nodiscard]] int32s centred(const std::byte* from, std::size_t count) const {
    return (ragged<Set>::load_bytes(from, count) ^ flip_) - zero_;
  }

 private:
  int32s flip_;
  int32s zero_;
};

/// The epilogue of integer sums. It fuses no multiplication with an addition, since some sets could not, and
/// a value near a tie would take another code there.
template <class Set>
class integer_finish {
  using v = lanes<Set>;
  using edge = ragged<Set>;
  using floats = typename v::floats;
  using int32s = typename v::int32s;

 public:
  /// Whether the sums go straight to codes, as most do.
  static bool is_plain(const epilogue& e) {
    return e.integer->output == stored_as::codes && e.residual == nullptr && e.applied.shape == curve::none;
  }

  /// Finishes such a block while it is in registers.
  template <std::size_t Rows, std::size_t Vectors>
  static void store_plain(std::array<floats, Rows * Vectors>& x, const epilogue& e, std::size_t row,
                          std::size_t column, std::size_t last) {
    scale<Rows, Vectors>(x, e, column);
    store_codes<Rows, Vectors>(x, e, row * e.stride + column, last);
  }

  /// Finishes any block that is `Vectors` wide. It comes as the bits of integers, and may be left as floats.
  template <std::size_t Vectors>
  [[gnu::noinline, gnu::flatten]] static void store(float* sums, const epilogue& given, const region& place) {
    constexpr std::size_t sums_stride = Vectors * v::width;
    const requantization q = *given.integer;  // Copies, since a store of bytes may alias anything.
    const epilogue e{given.output, given.stride, given.bias, given.residual, given.applied, &q};
    const std::size_t column = place.column;
    const std::size_t last = place.columns - (Vectors - 1) * v::width;
    const auto each = [last](auto visit) { for_each_vector<Set, 1, Vectors>(last, visit); };
    const auto for_each_row = [&](auto visit) {
      std::size_t at = place.row * e.stride + column;
      float* row = sums;
      for (std::size_t rows = place.rows; rows > 0; --rows, at += e.stride, row += sums_stride)
        visit(row, at);
    };

    const bool bends_codes = q.output == stored_as::codes && e.applied.shape != curve::none;
    for_each_row([&](float* row, std::size_t at) {
      std::array<floats, Vectors> x;
      each([&](auto t, auto /*i*/, auto j, auto /*count*/) {
        x[t] = edge::to_floats(edge::template bits_as<int32s>(v::load(row + j)));
      });
      scale<1, Vectors>(x, e, column);
      if (e.residual != nullptr) add_residual(x, e, q, at, last);
      if (bends_codes)
        return each([&](auto t, auto /*i*/, auto j, auto count) { edge::store(x[t], row + j, count); });
      if (q.output == stored_as::codes) return store_codes<1, Vectors>(x, e, at, last);
      each([&](auto t, auto /*i*/, auto j, auto count) {
        if (e.applied.is_limited) x[t] = math<Set>::clip(x[t], floats(e.applied.low), floats(e.applied.high));
        edge::store(x[t], static_cast<float*>(e.output) + at + j, count);
      });
    });
    if (!bends_codes) return float_finish<Set>::bend(given, place);

    float_finish<Set>::bend(given.applied, sums, sums_stride, place.rows, place.columns);
    for_each_row([&](const float* row, std::size_t at) {
      std::array<floats, Vectors> x;
      each([&](auto t, auto /*i*/, auto j, auto /*count*/) {
        x[t] = v::load(row + j) * floats(q.scale_after_curve);
      });
      store_codes<1, Vectors>(x, e, at, last);
    });
  }

 private:
  /// A product that the compiler cannot fuse with what follows.
  static floats times(floats a, floats b) { return edge::opaque((a * b).data); }

  template <std::size_t Vectors>
  static void add_residual(std::array<floats, Vectors>& x, const epilogue& e, const requantization& q,
                           std::size_t at, std::size_t last) {
    const floats scale(q.residual_scale);
    if (q.residual == stored_as::floats) {
      return for_each_vector<Set, 1, Vectors>(last, [&](auto t, auto /*i*/, auto j, auto count) {
        x[t] += times(edge::load(static_cast<const float*>(e.residual) + at + j, count), scale);
      });
    }
    const code_reader<Set> codes{q.residual_codes};
    for_each_vector<Set, 1, Vectors>(last, [&](auto t, auto /*i*/, auto j, auto count) {
      const int32s residual = codes.centred(static_cast<const std::byte*>(e.residual) + at + j, count);
      x[t] += times(edge::to_floats(residual), scale);
    });
  }

  template <std::size_t Rows, std::size_t Vectors>
  static void scale(std::array<floats, Rows * Vectors>& x, const epilogue& e, std::size_t column) {
    const float* scales = e.integer->scales + column;
    const float* bias = e.bias + column;
    for_each_vector<Set, Rows, Vectors>(0, [&](auto t, auto /*i*/, auto j, auto /*count*/) {
      x[t] = times(x[t], v::load(scales + j)) + v::load(bias + j);
    });
  }

  template <std::size_t Rows, std::size_t Vectors>
  static void store_codes(const std::array<floats, Rows * Vectors>& x, const epilogue& e, std::size_t origin,
                          std::size_t last) {
    const floats rounder(0x1.8p23F);  // Adding it rounds ties to even, and leaves the result in the low bits.
    const floats lowest(e.integer->lowest);
    const floats highest(e.integer->highest);
    const int32s zero(e.integer->zero);
    std::byte* first = static_cast<std::byte*>(e.output) + origin;
    for_each_vector_at<Set, Rows, Vectors>(first, e.stride, last, [&](auto t, auto at, auto count) {
      // With the operands this way round, NaN takes the lowest code.
      const floats limited = math<Set>::at_most(math<Set>::at_least(lowest, x[t]), highest);
      edge::template store_narrowed<std::int8_t>(edge::template bits_as<int32s>(limited + rounder) + zero, at,
                                                 count);
    });
  }
};

}  // namespace graft::simd::detail
