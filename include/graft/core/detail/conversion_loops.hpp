#pragma once

#include <graft/core/detail/convert.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace graft::detail {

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

template <class>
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

}  // namespace graft::detail
