#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace graft::simd::detail {

/// One row of a layer normalization. The result may take the place of `x` or of `addend`.
struct norm_row {
  const float* x;
  const float* addend;  ///< Added to `x` first, unless null.
  const float* scale;
  const float* bias;  ///< May be null.
  float* y;
  std::size_t size;
  float epsilon;
  bool centres;  ///< Without it, the mean counts as 0.
};

/// Runs of `size` elements, which start at each `row * row_stride + column * column_stride` of `data`. They
/// are reduced to a single run.
struct strided_runs {
  const void* data;
  std::size_t size;
  std::size_t rows;
  std::size_t row_stride;
  std::size_t columns = 1;
  std::size_t column_stride = 0;
};

/// The least and the greatest element are NaN if any is.
enum class reduction : std::uint8_t { sum, least, greatest };

struct reduction_kernels {
  /// These two may work in place.
  void (*softmax)(const float* x, float* y, std::size_t size);
  void (*log_softmax)(const float* x, float* y, std::size_t size);
  void (*normalize)(const norm_row&);

  /// By `reduction`. The result is multiplied by `factor`.
  std::array<float (*)(const float* x, std::size_t size, float factor), 3> along_run;
  std::array<void (*)(const strided_runs&, float factor, float* y), 3> across_runs;

  /// For unsigned codes, then for signed ones. The sums are exact, and are then `(sum - offset) * factor`.
  std::array<void (*)(const strided_runs&, void* y), 2> greatest_codes;
  std::array<void (*)(const strided_runs&, std::int32_t offset, float factor, float* y), 2> sum_codes;

  /// Down each column of a matrix: the mean, and the sum of the squared deviations from it.
  void (*column_moments)(const float* x, std::size_t rows, std::size_t columns, float* means, float* squares);

  /// Widens a range to hold the elements, passing over NaN.
  void (*widen_range)(const float* x, std::size_t size, float& low, float& high);

  template <class Set>
  static const reduction_kernels& of();
};

}  // namespace graft::simd::detail
