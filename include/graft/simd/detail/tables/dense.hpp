#pragma once

#include <graft/simd/detail/dense/panel_product.hpp>

#include <cstddef>

namespace graft::simd::detail {

struct dense_kernels {
  arithmetic floats;
  arithmetic dots;  ///< For floats too. A panel is one column.

  /// Makes a panel of a [depth, columns] matrix of words.
  void (*pack_rows)(const panel_source&, std::byte* panel);
  /// Makes a panel of a [columns, depth] matrix of words.
  void (*pack_columns)(const panel_source&, std::byte* panel);

  template <class Set>
  static const dense_kernels& of();
};

}  // namespace graft::simd::detail
