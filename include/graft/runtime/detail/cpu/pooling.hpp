#pragma once

#include <graft/ops/internal/fused_reductions.hpp>
#include <graft/ops/pooling.hpp>
#include <graft/runtime/detail/cpu/support/ranges.hpp>
#include <graft/runtime/detail/cpu/support/run_reducer.hpp>
#include <graft/runtime/device.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace graft::cpu::detail {

/// A window over one or two axes, with the channels last.
class window_pool {
 public:
  static constexpr std::string_view name = "pool_channels_last";

  /// The taps of one position along one axis.
  struct stop {
    std::size_t first;  ///< The offset, in elements, of the first that lies in the image.
    std::size_t inside;
    std::size_t counted;  ///< For an average.
  };
  struct plan {
    std::vector<stop> rows;
    std::vector<stop> columns;
    simd::detail::strided_runs runs;
    std::size_t image_size;
  };

  window_pool(statistic wanted, ops::detail::sliding_window window, ints kernel, bool counts_padding)
      : wanted_{wanted},
        window_{std::move(window)},
        kernel_{std::move(kernel)},
        counts_padding_{counts_padding} {}

  [[nodiscard, gnu::noinline]] plan prepare(const kernel_call& call) const {
    const extents image = ops::detail::to_channels_first(shape_of(call.input(0)));
    std::vector<ops::detail::window_axis> axes =
        window_.place(kernel_, image, ops::detail::to_channels_first(shape_of(call.output()))).axes;
    if (axes.size() == 1) axes.insert(axes.begin(), {.extent = 1, .positions = 1});
    const std::size_t channels = to_size(image[1]);
    const std::size_t row_size = to_size(axes[1].extent) * channels;
    return {
        stops(axes[0], row_size),
        stops(axes[1], channels),
        {nullptr, channels, 0, to_size(axes[0].dilation) * row_size, 0, to_size(axes[1].dilation) * channels},
        to_size(axes[0].extent) * row_size};
  }

  [[gnu::noinline]] void run(const plan& p, const kernel_call& call) const {
    const run_reducer reduce{wanted_, call};
    const std::size_t line_size = p.columns.size() * p.runs.size;
    const std::size_t cost = line_size * element_count(kernel_) * element_size(call.output().type);
    for_each_range(*call.pool, call.output().size() / line_size, cost,
                   [&](std::size_t begin, std::size_t end) {
                     simd::detail::strided_runs runs = p.runs;
                     for (std::size_t line = begin, to = begin * line_size; line < end; ++line) {
                       const stop& row = p.rows[line % p.rows.size()];
                       const std::size_t from = line / p.rows.size() * p.image_size + row.first;
                       runs.rows = row.inside;
                       for (const stop& column : p.columns) {
                         runs.columns = column.inside;
                         reduce(runs, from + column.first, to, row.counted * column.counted);
                         to += runs.size;
                       }
                     }
                   });
  }

 private:
  [[nodiscard]] std::vector<stop> stops(const ops::detail::window_axis& a, std::size_t stride) const {
    std::vector<stop> all;
    for (std::int64_t position = 0; position < a.positions; ++position) {
      const std::int64_t start = position * a.stride - a.before;
      const auto taps_before = [&](std::int64_t place) {
        return std::clamp<std::int64_t>(ceil_divide(place - start, a.dilation), 0, a.taps);
      };
      const std::int64_t inside = taps_before(a.extent) - taps_before(0);
      const std::int64_t counted = counts_padding_ ? taps_before(a.extent + a.after) : inside;
      require(counted > 0, "a window lies wholly in the padding");
      all.push_back({inside > 0 ? to_size(start + taps_before(0) * a.dilation) * stride : 0, to_size(inside),
                     to_size(counted)});
    }
    return all;
  }

  statistic wanted_;
  ops::detail::sliding_window window_;
  ints kernel_;
  bool counts_padding_;
};

template <class Op>
struct window_pool_kernel : window_pool {
  using op = Op;
  static constexpr bool is_max = std::is_same_v<Op, ops::max_pool>;

  static bool accepts(request<op> node) {
    if constexpr (has_attribute<Op, "channels_last">) {
      if (!node[attr<"channels_last">]) return false;
    }
    return (types::float32 | types::bytes).contains(node.input(0).type) &&
           node[attr<"kernel_shape">].size() <= 2;
  }

  explicit window_pool_kernel(request<op> node)
      : window_pool{is_max ? statistic::greatest : statistic::mean,
                    ops::detail::window_of<Op>(node.attributes), node[attr<"kernel_shape">],
                    counts_padding(node)} {}

 private:
  static bool counts_padding([[maybe_unused]] request<op> node) {
    if constexpr (!is_max) return node[attr<"count_include_pad">];
    return false;
  }
};

template <class = void>
kernel_set pooling_kernels() {
  return kernels<window_pool_kernel<ops::max_pool>, window_pool_kernel<ops::average_pool>,
                 window_pool_kernel<ops::quantized_average_pool>>();
}

}  // namespace graft::cpu::detail
