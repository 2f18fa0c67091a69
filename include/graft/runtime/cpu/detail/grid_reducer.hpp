#pragma once

#include <graft/ops/internal/fused_reductions.hpp>
#include <graft/runtime/cpu/detail/elementwise_table.hpp>
#include <graft/runtime/cpu/detail/operands.hpp>
#include <graft/runtime/cpu/detail/reduction_table.hpp>
#include <graft/runtime/kernel.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace graft::cpu::detail {

using ops::detail::statistic;

/// Reduces grids of runs of input 0 into the output, for pools and reductions alike. The elements are floats,
/// or codes, of which it finds the greatest, or the mean by the scales and zero points in the other inputs.
class grid_reducer {
 public:
  /// Sums of so many codes fit 32 bits.
  static constexpr std::size_t most_codes = std::size_t{1} << 23U;

  grid_reducer(statistic wanted, const kernel_call& call)
      : wanted_{wanted},
        call_{&call},
        x_{call.input(0)},
        size_{element_size(x_.type)},
        kernels_{&vector_reductions()} {}

  /// The grid starts at element `from`, and the results at element `to`. A mean divides by `count`.
  void operator()(simd::detail::run_grid grid, std::size_t from, std::size_t to, std::size_t count) const {
    grid.data = x_.data + from * size_;
    std::byte* y = call_->output().data + to * size_;
    if (x_.type == element_type::float32) return reduce_floats(grid, reinterpret_cast<float*>(y), count);
    if (wanted_ == statistic::greatest) return kernels_->greatest_codes[is_signed()](grid, y);
    average_codes(grid, y, count);
  }

 private:
  [[nodiscard]] std::size_t is_signed() const { return x_.type == element_type::int8 ? 1 : 0; }

  void reduce_floats(const simd::detail::run_grid& grid, float* y, std::size_t count) const {
    using simd::detail::reduction;
    const auto kind = static_cast<std::size_t>(wanted_ == statistic::least      ? reduction::least
                                               : wanted_ == statistic::greatest ? reduction::greatest
                                                                                : reduction::sum);
    const float factor = wanted_ == statistic::mean ? 1 / static_cast<float>(count) : 1;
    if (grid.size == 1 && grid.rows == 1 && grid.column_stride == 1) {
      *y = kernels_->along_run[kind](static_cast<const float*>(grid.data), grid.columns, factor);
    } else {
      kernels_->across_runs[kind](grid, factor, y);
    }
  }

  [[gnu::noinline]] void average_codes(simd::detail::run_grid grid, std::byte* y, std::size_t count) const {
    require(grid.rows * grid.columns <= most_codes, "cannot average more than ", most_codes, " codes");
    const std::int32_t offset =
        only_code(call_->input(2)) * static_cast<std::int32_t>(grid.rows * grid.columns);
    const float factor = *call_->input(1).as<float>() / static_cast<float>(count);
    const byte_writer write{call_->input(3), call_->input(4)};
    std::array<float, 256> means;
    const auto* codes = static_cast<const std::byte*>(grid.data);
    for (std::size_t done = 0, size = grid.size; done < size; done += grid.size) {
      grid.data = codes + done;
      grid.size = std::min(means.size(), size - done);
      kernels_->sum_codes[is_signed()](grid, offset, factor, means.data());
      write(means.data(), y + done, grid.size);
    }
  }

  statistic wanted_;
  const kernel_call* call_;
  tensor_view x_;
  std::size_t size_;
  const simd::detail::reduction_kernels* kernels_;
};

}  // namespace graft::cpu::detail
