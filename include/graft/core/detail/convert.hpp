#pragma once

#include <graft/core/element_type.hpp>
#include <graft/core/error.hpp>

#include <cstddef>
#include <cstdint>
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

/// Converts as ONNX's Cast does, at any alignment. Going through a type that holds the source exactly
/// needs a loop per element type instead of one per pair.
template <class = void>
void convert_elements(element_type from_type, const std::byte* from, element_type to_type, std::byte* to,
                      std::size_t count);

}  // namespace graft::detail

#ifndef GRAFT_COMPILED
#include <graft/core/detail/conversion_loops.hpp>
#endif
