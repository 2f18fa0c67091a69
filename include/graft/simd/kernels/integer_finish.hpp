#pragma once

#include <graft/simd/kernels/float_finish.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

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
  /// Finishes a block that is `Vectors` wide. `Sum` is int32_t, or float.
  template <std::size_t Vectors, class Sum>
  [[gnu::noinline, gnu::flatten]] static void store(const Sum* sums, std::size_t sums_stride,
                                                    const epilogue& given, region place) {
    const epilogue e = given;  // Copies, since a store of bytes may alias anything.
    const requantization q = *e.integer;
    const std::size_t last = place.columns - (Vectors - 1) * v::width;
    const auto each = [last](auto visit) { for_each_vector<Set, 1, Vectors>(last, visit); };
    std::array<floats, Vectors> scales;
    std::array<floats, Vectors> bias;
    each([&](auto t, auto /*i*/, auto j, auto /*count*/) {
      scales[t] = v::load(q.scales + place.column + j);
      bias[t] = v::load(e.bias + place.column + j);
    });

    std::size_t at = place.row * e.stride + place.column;
    for (std::size_t rows = place.rows; rows > 0; --rows, at += e.stride, sums += sums_stride) {
      std::array<floats, Vectors> x;
      each([&](auto t, auto /*i*/, auto j, auto /*count*/) {
        x[t] = times(to_floats(sums + j), scales[t]) + bias[t];
      });
      if (e.residual != nullptr) add_residual(x, e, q, at, last);
      if (q.output == stored_as::codes && e.applied.shape == curve::none) {
        store_codes(x, q, static_cast<std::byte*>(e.output) + at, last);
      } else if (q.output == stored_as::codes) {
        store_bent_codes(x, given, at, last);
      } else {
        each([&](auto t, auto /*i*/, auto j, auto count) {
          edge::store(math<Set>::clip(x[t], floats(e.applied.low), floats(e.applied.high)),
                      static_cast<float*>(e.output) + at + j, count);
        });
      }
    }
    if (q.output == stored_as::floats) float_finish<Set>::bend(given, place);
  }

 private:
  template <class Sum>
  static floats to_floats(const Sum* from) {
    if constexpr (std::is_same_v<Sum, float>) return v::load(from);
    return edge::to_floats(edge::template bits_as<int32s>(v::load(from)));
  }

  /// A product that the compiler cannot fuse with what follows.
  static floats times(floats a, floats b) {
    typename floats::register_type product = a * b;
#if defined(__x86_64__)
    asm("" : "+v"(product));
#else
    asm("" : "+w"(product));
#endif
    return product;
  }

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

  template <std::size_t Vectors>
  static void store_codes(const std::array<floats, Vectors>& x, const requantization& q, std::byte* to,
                          std::size_t last) {
    const floats rounder(0x1.8p23F);  // Adding it rounds ties to even, and leaves the result in the low bits.
    for_each_vector<Set, 1, Vectors>(last, [&](auto t, auto /*i*/, auto j, auto count) {
      // With the operands this way round, NaN takes the lowest code.
      const floats limited =
          math<Set>::at_most(math<Set>::at_least(floats(q.lowest), x[t]), floats(q.highest));
      const int32s codes = edge::template bits_as<int32s>(limited + rounder) + int32s(q.zero);
      edge::template store_narrowed<std::int8_t>(codes, to + j, count);
    });
  }

  template <std::size_t Vectors>
  static void store_bent_codes(std::array<floats, Vectors> x, const epilogue& e, std::size_t at,
                               std::size_t last) {
    std::array<float, Vectors * v::width> row;
    for_each_vector<Set, 1, Vectors>(
        last, [&](auto t, auto /*i*/, auto j, auto /*count*/) { x[t].store_unaligned(&row[j]); });
    float_finish<Set>::bend(e.applied, row.data(), 0, 1, row.size());
    for_each_vector<Set, 1, Vectors>(last, [&](auto t, auto /*i*/, auto j, auto /*count*/) {
      x[t] = v::load(&row[j]) * floats(e.integer->scale_after_curve);
    });
    store_codes(x, *e.integer, static_cast<std::byte*>(e.output) + at, last);
  }
};

}  // namespace graft::simd::detail
