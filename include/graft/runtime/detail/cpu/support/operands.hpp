#pragma once

#include <graft/core/memory_limit.hpp>
#include <graft/runtime/view.hpp>

#include <cstddef>
#include <cstdint>

// Reading the small operands of a kernel.
namespace graft::cpu::detail {

/// 0 for the types that have no whole bytes.
constexpr std::size_t element_size(element_type type) { return bit_width(type) / 8; }

inline extents shape_of(const auto& view) { return {view.shape.begin(), view.shape.end()}; }

/// An element of an int32 or int64 input.
inline std::int64_t index_at(const tensor_view& indices, std::size_t i) {
  return indices.type == element_type::int32 ? indices.as<std::int32_t>()[i] : indices.as<std::int64_t>()[i];
}

/// All of them; none if it is omitted.
[[gnu::noinline]] inline ints indices_of(const tensor_view& indices) {
  ints all(indices ? indices.size() : 0);
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = index_at(indices, i);
  return all;
}

/// The only element of an int8 or uint8 input.
inline std::int32_t only_code(const tensor_view& code) {
  return code.type == element_type::int8 ? std::int32_t{*code.as<std::int8_t>()}
                                         : std::int32_t{*code.as<std::uint8_t>()};
}

/// Fails unless the memory limit, which does not see a `std::vector`, has room for a plan's table.
inline void require_room(std::size_t entries, std::size_t bytes_each) {
  const graft::detail::memory_charge trial{to_size(checked_multiply(to_int(entries), to_int(bytes_each)))};
}

}  // namespace graft::cpu::detail
