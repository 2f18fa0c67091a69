#pragma once

#include <graft/ir/builder.hpp>
#include <graft/ops/movement.hpp>

#include <algorithm>
#include <cstddef>
#include <cstring>

// Some exporters store a tied embedding a second time, transposed, for the output layer.
namespace graft::ir {
namespace detail {

/// Goes tile by tile, so that reading one matrix across its rows stays in the cache.
template <std::size_t Width>
bool mirrors(const std::byte* a, const std::byte* b, std::size_t rows, std::size_t columns) {
  constexpr std::size_t tile = 64;
  for (std::size_t top = 0; top < rows; top += tile) {
    for (std::size_t column = 0; column < columns; ++column) {
      for (std::size_t row = top; row < std::min(top + tile, rows); ++row) {
        if (std::memcmp(a + (row * columns + column) * Width, b + (column * rows + row) * Width, Width) != 0)
          return false;
      }
    }
  }
  return true;
}

}  // namespace detail

/// Bit for bit, of floats of 16 or 32 bits.
inline bool is_transpose_of(const tensor& a, const tensor& b) {
  if (a.type() != b.type() || a.rank() != 2 || b.shape() != extents{a.shape()[1], a.shape()[0]}) return false;
  const auto compare = a.type() == element_type::float32 ? detail::mirrors<4> : detail::mirrors<2>;
  return compare(a.bytes().data(), b.bytes().data(), to_size(a.shape()[0]), to_size(a.shape()[1]));
}

/// Replaces an initializer that has readers by a Transpose of `table`.
inline void tie(value& copy, value& table) {
  graph& g = copy.owner();
  value* transposed = builder{g.nodes().front()}.add<ops::transpose>({&table}, attr<"perm"> = ints{1, 0});
  transposed->name = copy.name;
  copy.replace_uses_with(*transposed);
  g.erase(copy);
}

}  // namespace graft::ir
