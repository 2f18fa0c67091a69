#pragma once

#include <cstddef>

namespace graft::simd::detail {

constexpr std::size_t piece_count(std::size_t total, std::size_t piece) {
  return (total + piece - 1) / piece;
}

/// The size, a multiple of `unit`, that cuts `total` most evenly into at most `count` pieces.
constexpr std::size_t even_piece(std::size_t total, std::size_t count, std::size_t unit) {
  return piece_count(piece_count(total, unit), count) * unit;
}

}  // namespace graft::simd::detail
