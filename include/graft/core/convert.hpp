#pragma once

#include <graft/core/element_type.hpp>
#include <graft/core/error.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

namespace graft::detail {

/// Floats truncate toward zero. Where C++ leaves the result undefined, NaN gives 0 and the rest saturate.
template <class Integer>
Integer truncate_float(double x) {
  using limits = std::numeric_limits<std::int64_t>;
  if (is_nan(x)) return 0;
  if (std::is_same_v<Integer, std::uint64_t> && x >= 0x1p63) {
    return static_cast<Integer>(x < 0x1p64 ? static_cast<std::uint64_t>(x) : ~std::uint64_t{0});
  }
  return static_cast<Integer>(x >= 0x1p63   ? limits::max()
                              : x < -0x1p63 ? limits::min()
                                            : static_cast<std::int64_t>(x));
}

template <class To, class From>
To convert_element(From x) {
  if constexpr (std::is_class_v<From>) {
    return convert_element<To>(x.widen());
  } else if constexpr (std::is_class_v<To>) {
    return To::from(static_cast<float>(x));
  } else if constexpr (std::is_same_v<To, bool>) {
    return x != 0;
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return truncate_float<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

/// Calls `f.operator()<T>()` with the C++ type of an element type of 8 bits or more.
template <class F>
void with_storage_type(element_type type, const F& f) {
  switch (type) {
    case element_type::boolean: return f.template operator()<bool>();
    case element_type::int8: return f.template operator()<std::int8_t>();
    case element_type::uint8: return f.template operator()<std::uint8_t>();
    case element_type::int16: return f.template operator()<std::int16_t>();
    case element_type::uint16: return f.template operator()<std::uint16_t>();
    case element_type::int32: return f.template operator()<std::int32_t>();
    case element_type::uint32: return f.template operator()<std::uint32_t>();
    case element_type::int64: return f.template operator()<std::int64_t>();
    case element_type::uint64: return f.template operator()<std::uint64_t>();
    case element_type::float16: return f.template operator()<float16>();
    case element_type::bfloat16: return f.template operator()<bfloat16>();
    case element_type::float32: return f.template operator()<float>();
    case element_type::float64: return f.template operator()<double>();
    default: fail("Graft does not compute with ", type, " elements");
  }
}

template <class Wide>
void load_elements(element_type type, const std::byte* from, Wide* to, std::size_t count) {
  if (types::nibbles.contains(type)) {
    const int sign_bit = type == element_type::int4 ? 8 : 0;
    for (std::size_t i = 0; i < count; ++i) {
      const int nibble = (std::to_integer<int>(from[i / 2]) >> (i % 2 * 4)) & 15;
      to[i] = static_cast<Wide>((nibble ^ sign_bit) - sign_bit);
    }
    return;
  }
  with_storage_type(type, [&]<class T>() {
    for (std::size_t i = 0; i < count; ++i) {
      std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T> x;  // A file's bool may hold any byte.
      std::memcpy(&x, from + i * sizeof x, sizeof x);
      to[i] =
          convert_element<Wide>(convert_element<std::conditional_t<std::is_same_v<T, bool>, bool, Wide>>(x));
    }
  });
}

template <class Wide>
void store_elements(element_type type, const Wide* from, std::byte* to, std::size_t count) {
  if (types::nibbles.contains(type)) {
    for (std::size_t i = 0; i < count; ++i) {
      const std::byte nibble = std::byte{convert_element<std::uint8_t>(from[i])} & std::byte{15};
      to[i / 2] = i % 2 == 0 ? nibble : to[i / 2] | (nibble << 4);
    }
    return;
  }
  with_storage_type(type, [&]<class T>() {
    for (std::size_t i = 0; i < count; ++i) {
      const T x = convert_element<T>(from[i]);
      std::memcpy(to + i * sizeof x, &x, sizeof x);
    }
  });
}

template <class Wide>
void convert_through(element_type from_type, const std::byte* from, element_type to_type, std::byte* to,
                     std::size_t count) {
  std::array<Wide, 512> block;
  for (std::size_t done = 0; done < count; done += block.size()) {
    const std::size_t size = count - done < block.size() ? count - done : block.size();
    load_elements(from_type, from + done * bit_width(from_type) / 8, block.data(), size);
    store_elements(to_type, block.data(), to + done * bit_width(to_type) / 8, size);
  }
}

/// Converts as ONNX's Cast does, at any alignment. Going through a type that holds the source exactly
/// needs a loop per element type instead of one per pair.
template <class = void>
void convert_elements(element_type from_type, const std::byte* from, element_type to_type, std::byte* to,
                      std::size_t count) {
  if (is_float(from_type)) {
    convert_through<double>(from_type, from, to_type, to, count);
  } else if (from_type == element_type::uint64) {
    convert_through<std::uint64_t>(from_type, from, to_type, to, count);
  } else {
    convert_through<std::int64_t>(from_type, from, to_type, to, count);
  }
}

#ifdef GRAFT_COMPILED
extern template void convert_elements<>(element_type, const std::byte*, element_type, std::byte*,
                                        std::size_t);
#endif

}  // namespace graft::detail
