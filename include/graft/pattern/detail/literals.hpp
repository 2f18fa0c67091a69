#pragma once

#include <graft/core/tensor.hpp>
#include <graft/pattern/detail/outline.hpp>

#include <array>
#include <cmath>
#include <cstddef>

/// Whether a number or a constant is what a literal says. Nothing here allocates.
namespace graft::pattern::detail {

inline bool is_number(const outline& literal, double x, element_type type) {
  if (is_nan(x)) return false;  // Under fast math it would equal anything.
  if (x == literal.number) return true;
  if (literal.kind == term_kind::rough_number &&
      std::abs(x - literal.number) <= 1e-6 * std::abs(literal.number))
    return true;
  if (!is_float(type) || x == 0) return false;  // A literal that underflows in a narrow type is not zero.
  std::array<std::byte, sizeof(double)> narrow{};
  double rounded = 0;
  graft::detail::convert_elements(element_type::float64, reinterpret_cast<const std::byte*>(&literal.number),
                                  type, narrow.data(), 1);
  graft::detail::convert_elements(type, narrow.data(), element_type::float64,
                                  reinterpret_cast<std::byte*>(&rounded), 1);
  return x == rounded;
}

/// Whether `test(index, element)` holds of each element, as a `T`.
template <class T, class Test>
bool all_elements(const tensor& t, const Test& test) {
  std::array<T, 64> block;  // NOLINT(*-member-init): written before it is read
  for (std::size_t first = 0; first < t.size(); first += block.size()) {
    const std::size_t count = std::min(block.size(), t.size() - first);
    graft::detail::convert_elements(t.type(), t.bytes().data() + byte_size(t.type(), first),
                                    element_type_of<T>, reinterpret_cast<std::byte*>(block.data()), count);
    for (std::size_t i = 0; i < count; ++i) {
      if (!test(first + i, block[i])) return false;
    }
  }
  return true;
}

inline bool is_literal(const outline& literal, const tensor& t) {
  if (!t || !types::all.contains(t.type())) return false;
  if (literal.kind == term_kind::list) {
    return t.rank() == 1 && t.size() == literal.list.size() && is_integer(t.type()) &&
           all_elements<std::int64_t>(t, [&](std::size_t i, std::int64_t x) { return x == literal.list[i]; });
  }
  double first = 0;
  return t.size() > 0 && all_elements<double>(t, [&](std::size_t i, double x) {
           return i == 0 ? is_number(literal, first = x, t.type()) : x == first;
         });
}

}  // namespace graft::pattern::detail
