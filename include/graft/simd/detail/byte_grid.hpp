#pragma once

namespace graft::simd::detail {

/// An 8-bit code c stands for (c - zero_point) * scale.
struct byte_grid {
  float scale = 1;
  float zero_point = 0;
  bool is_signed = false;
};

}  // namespace graft::simd::detail
