#pragma once

#include <graft/ops/internal/fused_reductions.hpp>
#include <graft/ops/pooling.hpp>
#include <graft/runtime/detail/cpu/support/ranges.hpp>
#include <graft/runtime/detail/cpu/support/run_reducer.hpp>
#include <graft/runtime/device.hpp>

#include <algorithm>
#include <cstddef>
#include <string_view>

// Reductions over one run of neighbouring axes.
namespace graft::cpu::detail {

[[gnu::noinline]] inline void reduce_middle(statistic wanted, const axis_split& along,
                                            const kernel_call& call) {
  constexpr std::size_t strip = 64;  // Few enough columns that their cache lines stay until all are read.
  const std::size_t strips = simd::detail::piece_count(along.inner, strip);
  const run_reducer reduce{wanted, call};
  const std::size_t cost = along.extent * std::min(along.inner, strip) * sizeof(float);
  // A long sum is more exact in two levels.
  std::size_t rows = 1;
  for (std::size_t n = 2; along.inner > 1 && n * n <= along.extent; ++n)
    rows = along.extent % n == 0 ? n : rows;
  const std::size_t columns = along.extent / rows;
  for_each_range(*call.pool, along.outer * strips, cost, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      const std::size_t first = i % strips * strip;
      reduce(
          {nullptr, std::min(strip, along.inner - first), rows, columns * along.inner, columns, along.inner},
          i / strips * along.extent * along.inner + first, i / strips * along.inner + first, along.extent);
    }
  });
}

template <class Op, statistic Wanted>
class global_pool_kernel {
 public:
  using op = Op;
  static constexpr std::string_view name = "reduce_middle";

  static bool accepts(request<op> node) { return node.input(0).type == element_type::float32; }
  explicit global_pool_kernel(request<op> node) : channels_last_{node[attr<"channels_last">]} {}

  [[nodiscard]] axis_split prepare(const kernel_call& call) const {
    const tensor_view x = call.input(0);
    require(x.size() != 0, "an input of shape ", x.shape, " has nothing to pool");
    const std::size_t inner = channels_last_ ? to_size(x.shape.back()) : 1;
    return {call.output().size() / inner, x.size() / call.output().size(), inner};
  }
  static void run(const axis_split& along, const kernel_call& call) { reduce_middle(Wanted, along, call); }

 private:
  bool channels_last_;
};

/// ReduceAxes or QuantizedMean.
template <class Op>
class reduce_axes_kernel {
 public:
  using op = Op;
  static constexpr std::string_view name = "reduce_middle";

  static bool accepts(request<op> /*node*/) { return true; }
  explicit reduce_axes_kernel(request<op> node) : axes_{ops::detail::axis_run_of<Op>(node.attributes)} {
    if constexpr (has_attribute<Op, "statistic">) wanted_ = op::statistic_of(node.attributes);
  }

  [[nodiscard]] axis_split prepare(const kernel_call& call) const { return axes_.split(call.input(0).shape); }
  void run(const axis_split& along, const kernel_call& call) const { reduce_middle(wanted_, along, call); }

 private:
  ops::detail::axis_run axes_;
  statistic wanted_ = statistic::mean;
};

template <class = void>
kernel_set reduction_kernels() {
  return kernels<global_pool_kernel<ops::global_average_pool, statistic::mean>,
                 global_pool_kernel<ops::global_max_pool, statistic::greatest>,
                 reduce_axes_kernel<ops::reduce_axes>, reduce_axes_kernel<ops::quantized_mean>>();
}

}  // namespace graft::cpu::detail
