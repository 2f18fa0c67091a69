#pragma once

#include <graft/runtime/detail/cpu/support/operands.hpp>
#include <graft/runtime/detail/cpu/support/ranges.hpp>
#include <graft/runtime/kernel.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

namespace graft::cpu::detail {

/// An elementwise function of one byte, as its 256 results, which are bytes or floats.
class code_table {
 public:
  static constexpr std::size_t size = 256;
  static constexpr std::array<std::int64_t, 1> shape{size};
  static constexpr auto all_codes = [] {
    std::array<std::byte, size> codes{};
    for (std::size_t i = 0; i < size; ++i) codes[i] = static_cast<std::byte>(i);
    return codes;
  }();

  /// The one input that is not a single number, if it is of 8-bit codes, and of enough to pay for a table.
  static std::optional<std::size_t> key_of(const kernel_call& call) {
    const auto varies = [](const tensor_view& x) { return x.size() != 1; };
    if (std::ranges::count_if(call.inputs, varies) != 1) return std::nullopt;
    const auto key = std::ranges::find_if(call.inputs, varies);
    if (!types::bytes.contains(key->type) || key->size() < 4 * size) return std::nullopt;
    return to_size(key - call.inputs.begin());
  }

  std::byte* data() { return entries_.data(); }

  /// Results that are bytes may take the place of the codes.
  void look_up(const std::byte* codes, const mutable_view& results, thread_pool& pool) const {
    for_each_range(pool, results.size(), 2 * sizeof(float), [&](std::size_t begin, std::size_t end) {
      if (element_size(results.type) == 1) return copy<1>(codes + begin, end - begin, results.data + begin);
      copy<sizeof(float)>(codes + begin, end - begin, results.data + begin * sizeof(float));
    });
  }

 private:
  template <std::size_t Size>
  void copy(const std::byte* codes, std::size_t count, std::byte* to) const {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < count; ++i)
      std::memcpy(to + i * Size, entries_.data() + std::to_integer<std::size_t>(codes[i]) * Size, Size);
  }

  alignas(float) std::array<std::byte, size * sizeof(float)> entries_{};
};

}  // namespace graft::cpu::detail
