#pragma once

#include <graft/core/tensor.hpp>

#include <cassert>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

namespace graft {

/// A row-major array in someone else's memory, aligned for its element type. It owns neither the elements nor
/// the shape.
template <class Byte>
struct basic_view {
  element_type type = element_type::unknown;
  std::span<const std::int64_t> shape = {};
  Byte* data = nullptr;

  /// False for an omitted input.
  explicit operator bool() const noexcept { return type != element_type::unknown; }
  [[nodiscard]] std::size_t rank() const noexcept { return shape.size(); }
  [[nodiscard]] std::size_t size() const { return element_count(shape); }
  [[nodiscard]] std::span<Byte> bytes() const { return {data, byte_size(type, size())}; }

  /// The first element; null for an omitted input.
  template <class T>
  [[nodiscard]] auto* as() const noexcept {
    assert(!*this || element_type_of<T> == type);
    return reinterpret_cast<std::conditional_t<std::is_const_v<Byte>, const T, T>*>(data);
  }
};

using tensor_view = basic_view<const std::byte>;  ///< An input.
using mutable_view = basic_view<std::byte>;       ///< An output.

}  // namespace graft
