#pragma once

#include <graft/simd/detail/dense/panel_product.hpp>

#include <cstddef>

namespace graft::simd::detail {

/// One row times some whole panels of floats that follow each other. The sums are the same as one by one.
struct row_product {
  std::size_t panels;
  void (*multiply)(const float* row, std::size_t depth, const std::byte* first_panel, const epilogue&,
                   std::size_t column);
};

struct dense_kernels {
  arithmetic floats;
  arithmetic dots;  ///< For floats too. A panel is one column.
  row_product row;

  /// Makes a panel of a [depth, columns] matrix of words.
  void (*pack_rows)(const panel_source&, std::byte* panel);
  /// Makes a panel of a [columns, depth] matrix of words.
  void (*pack_columns)(const panel_source&, std::byte* panel);

  template <class Set>
  static const dense_kernels& of();
};

}  // namespace graft::simd::detail
