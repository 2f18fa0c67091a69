#pragma once

#include <graft/ops/internal/fused_reductions.hpp>
#include <graft/runtime/detail/cpu/support/elementwise_table.hpp>
#include <graft/runtime/detail/cpu/support/operands.hpp>
#include <graft/runtime/detail/cpu/support/reduction_table.hpp>
#include <graft/runtime/kernel.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace graft::cpu::detail {

using ops::detail::statistic;

/// Reduces strided runs of input 0 into the output, for pools and reductions alike. The elements are floats,
/// or codes, of which it finds the greatest, or the mean by the scales and zero points in the other inputs.
class run_reducer {
 public:
  /// Sums of so many codes fit 32 bits.
  static constexpr std::size_t most_codes = std::size_t{1} << 23U;

  run_reducer(statistic wanted, const kernel_call& call)
      : wanted_{wanted},
        call_{&call},
        x_{call.input(0)},
        size_{element_size(x_.type)},
        kernels_{&vector_reductions()} {}

  /// The runs start at element `from`, and the results at element `to`. A mean divides by `count`.
  void operator()(simd::detail::strided_runs runs, std::size_t from, std::size_t to,
                  std::size_t count) const {
    runs.data = x_.data + from * size_;
    std::byte* y = call_->output().data + to * size_;
    if (x_.type == element_type::float32) return reduce_floats(runs, reinterpret_cast<float*>(y), count);
    if (wanted_ == statistic::greatest) return kernels_->greatest_codes[is_signed()](runs, y);
    average_codes(runs, y, count);
  }

 private:
  [[nodiscard]] std::size_t is_signed() const { return x_.type == element_type::int8 ? 1 : 0; }

  void reduce_floats(const simd::detail::strided_runs& runs, float* y, std::size_t count) const {
    using simd::detail::reduction;
    const auto kind = static_cast<std::size_t>(wanted_ == statistic::least      ? reduction::least
                                               : wanted_ == statistic::greatest ? reduction::greatest
                                                                                : reduction::sum);
    const float factor = wanted_ == statistic::mean ? 1 / static_cast<float>(count) : 1;
    if (runs.size == 1 && runs.rows == 1 && runs.column_stride == 1) {
      *y = kernels_->along_run[kind](static_cast<const float*>(runs.data), runs.columns, factor);
    } else {
      kernels_->across_runs[kind](runs, factor, y);
    }
  }

  [[gnu::noinline]] void average_codes(simd::detail::strided_runs runs, std::byte* y,
                                       std::size_t count) const {
    require(runs.rows * runs.columns <= most_codes, "cannot average more than ", most_codes, " codes");
    const std::int32_t offset =
        only_code(call_->input(2)) * static_cast<std::int32_t>(runs.rows * runs.columns);
    const float factor = *call_->input(1).as<float>() / static_cast<float>(count);
    const byte_writer write{call_->input(3), call_->input(4)};
    std::array<float, 256> means;
    const auto* codes = static_cast<const std::byte*>(runs.data);
    for (std::size_t done = 0, size = runs.size; done < size; done += runs.size) {
      runs.data = codes + done;
      runs.size = std::min(means.size(), size - done);
      kernels_->sum_codes[is_signed()](runs, offset, factor, means.data());
      write(means.data(), y + done, runs.size);
    }
  }

  statistic wanted_;
  const kernel_call* call_;
  tensor_view x_;
  std::size_t size_;
  const simd::detail::reduction_kernels* kernels_;
};

}  // namespace graft::cpu::detail
