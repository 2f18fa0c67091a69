#pragma once

#include <graft/simd/detail/kernels/lanes.hpp>
#include <graft/simd/detail/kernels/math.hpp>
#include <graft/simd/detail/kernels/ragged.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

// g++ 12 warns about the deliberately undefined operand inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

namespace graft::simd::detail {

/// Arrays of any length as vectors. A count of lanes is `whole`, or what is left at the end of an array.
template <class Set>
struct vectors : lanes<Set> {
  using typename lanes<Set>::floats;
  using typename lanes<Set>::int32s;
  using lanes<Set>::width;
  using whole = std::integral_constant<std::size_t, width>;

  /// Calls `body(index, count)` for each vector of an array.
  template <class Body>
  static void for_each(std::size_t size, const Body& body) {
    std::size_t i = 0;
    for (; i + width <= size; i += width) body(i, whole{});
    if (i < size) body(i, size - i);
  }

  /// The lanes past `count` are zero.
  static floats read(const float* from, std::size_t count) { return ragged<Set>::load(from, count); }
  static floats read(const std::uint8_t* from, std::size_t count) {
    return xsimd::to_float(widen(from, count));
  }
  static floats read(const std::int8_t* from, std::size_t count) {
    return xsimd::to_float(widen(from, count));
  }

  static int32s widen(const std::uint8_t* from, std::size_t count) {
    return ragged<Set>::load_bytes(from, count);
  }
  static int32s widen(const std::int8_t* from, std::size_t count) {
    return (ragged<Set>::load_bytes(from, count) ^ int32s(128)) - int32s(128);
  }

  static void write(float* to, floats x, std::size_t count) { ragged<Set>::store(x, to, count); }
  /// Writes the lowest byte of each lane.
  static void write(std::uint8_t* to, int32s x, std::size_t count) {
    ragged<Set>::template store_narrowed<std::uint8_t>(x, to, count);
  }

  /// `x` with `filler` in the lanes past `count`.
  template <class Count>
  static floats padded(floats x, Count count, floats filler) {
    static constexpr std::array<float, 16> numbers{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    if constexpr (std::is_same_v<Count, whole>) return x;
    return xsimd::select(lanes<Set>::load(&numbers) < floats(static_cast<float>(count)), x, filler);
  }

  static int32s as_int32s(const void* bits) {
    typename int32s::register_type all;
    std::memcpy(&all, bits, sizeof all);
    return all;
  }

  /// The greater of two, or a NaN if either is.
  static floats greatest(floats a, floats b) {
    return xsimd::select(lanes<Set>::is_nan(b), b, math<Set>::at_least(a, b));
  }
  static floats least(floats a, floats b) {
    return xsimd::select(lanes<Set>::is_nan(b), b, math<Set>::at_most(a, b));
  }

  /// Combines all lanes, as a tree, and leaves the result in each.
  template <std::size_t Distance = width / 2, class Combine>
  static floats across(floats x, const Combine& combine) {
    x = combine(x, exchanged<Distance>(x, std::make_index_sequence<width>{}));
    if constexpr (Distance > 1) return across<Distance / 2>(x, combine);
    return x;
  }

  static floats total(floats x) {
    return across(x, [](floats a, floats b) { return a + b; });
  }

  static float first(floats x) { return x.data[0]; }

 private:
  template <std::size_t Distance, std::size_t... Lane>
  static floats exchanged(floats x, std::index_sequence<Lane...> /*lanes*/) {
    return floats(__builtin_shufflevector(x.data, x.data, (Lane ^ Distance)...));
  }
};

}  // namespace graft::simd::detail

#pragma GCC diagnostic pop
