#pragma once

#include <graft/ops/reduction.hpp>
#include <graft/ops/selection.hpp>
#include <graft/runtime/detail/cpu/support/operands.hpp>
#include <graft/runtime/detail/cpu/support/ranges.hpp>
#include <graft/runtime/device.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <string_view>
#include <type_traits>

// The operators that walk along one axis: running sums, and searches for the extremes.
namespace graft::cpu::detail {

/// Lines of [outer, extent, inner] that lie side by side, and so are read together.
struct line_group {
  static constexpr std::size_t most = 64;

  std::size_t outer;
  std::size_t first;
  std::size_t count;

  /// Of element `k` of the first line.
  [[nodiscard]] std::size_t offset(const axis_split& along, std::size_t k) const {
    return (outer * along.extent + k) * along.inner + first;
  }
};

inline void for_each_line_group(const axis_split& along, thread_pool& pool,
                                function_ref<void(line_group)> visit) {
  const std::size_t groups = simd::detail::piece_count(along.inner, line_group::most);
  for_each_range(pool, along.outer * groups, along.extent * std::min(along.inner, line_group::most) * 16,
                 [&](std::size_t begin, std::size_t end) {
                   for (std::size_t i = begin; i < end; ++i) {
                     const std::size_t first = i % groups * line_group::most;
                     visit({i / groups, first, std::min(line_group::most, along.inner - first)});
                   }
                 });
}

/// A number that is greater the better an element is, with the best index below it in case of a tie. The two
/// zeros are equal, and NaN is above everything.
class ranking {
 public:
  ranking(bool greatest, bool last) : flipped_{(greatest ? 0 : ~low_half) | (last ? 0 : low_half)} {}

  [[nodiscard]] std::uint64_t rank(float x, std::size_t index) const {
    constexpr std::uint32_t sign = 1U << 31U;
    const auto bits = std::bit_cast<std::uint32_t>(x);
    const std::uint32_t key = is_nan(x) ? ~0U : bits > sign ? 0 - bits : bits | sign;
    return (std::uint64_t{key} << 32U | index) ^ flipped_;
  }
  [[nodiscard]] std::size_t index_of(std::uint64_t rank) const { return (rank ^ flipped_) & low_half; }

  static axis_split lines_of(const tensor_view& x, std::int64_t axis) {
    const axis_split along = split_at(x.shape, normalize_axis(axis, x.rank()));
    require(along.extent > 0, "cannot search an empty axis");
    require(along.extent <= low_half, "an axis of ", along.extent, " elements is too long to search");
    return along;
  }

 private:
  static constexpr std::uint64_t low_half = std::numeric_limits<std::uint32_t>::max();

  std::uint64_t flipped_;
};

/// ArgMax or ArgMin.
template <class Op>
class search_kernel {
 public:
  using op = Op;
  static constexpr std::string_view name = "search";

  static bool accepts(request<op> node) { return node.input(0).type == element_type::float32; }
  explicit search_kernel(request<op> node)
      : axis_{node[attr<"axis">]},
        order_{std::is_same_v<Op, ops::arg_max>, node[attr<"select_last_index">]} {}

  [[nodiscard]] axis_split prepare(const kernel_call& call) const {
    return ranking::lines_of(call.input(0), axis_);
  }

  void run(const axis_split& along, const kernel_call& call) const {
    for_each_line_group(along, *call.pool, [&, order = order_](line_group lines) {
      const float* x = call.input(0).as<float>() + lines.offset(along, 0);
      std::int64_t* y = call.output().as<std::int64_t>() + lines.outer * along.inner + lines.first;
      for (std::size_t i = 0; i < lines.count; ++i) {
        std::uint64_t best = 0;
        for (std::size_t k = 0; k < along.extent; ++k)
          best = std::max(best, order.rank(x[k * along.inner + i], k));
        y[i] = to_int(order.index_of(best));
      }
    });
  }

 private:
  std::int64_t axis_;
  ranking order_;
};

class top_k_kernel {
 public:
  using op = ops::top_k;
  static constexpr std::string_view name = "top_k";

  static bool accepts(request<op> node) {
    return node.input(0).type == element_type::float32 && node.outputs.size() == 2;
  }
  explicit top_k_kernel(request<op> node) : axis_{node[attr<"axis">]}, order_{node[attr<"largest">], false} {}

  [[nodiscard]] axis_split prepare(const kernel_call& call) const {
    return ranking::lines_of(call.input(0), axis_);
  }
  static scratch_size scratch(const axis_split& along) {
    return {.per_thread = along.extent * sizeof(std::uint64_t)};
  }

  void run(const axis_split& along, const kernel_call& call) const {
    const axis_split kept{along.outer, call.output().size() / along.outer / along.inner, along.inner};
    for_each_line_group(along, *call.pool, [&](line_group lines) {
      auto* ranks = reinterpret_cast<std::uint64_t*>(call.thread_scratch());
      for (std::size_t i = 0; i < lines.count; ++i) {
        const float* x = call.input(0).as<float>() + lines.offset(along, 0) + i;
        for (std::size_t k = 0; k < along.extent; ++k) ranks[k] = order_.rank(x[k * along.inner], k);
        std::partial_sort(ranks, ranks + kept.extent, ranks + along.extent, std::greater{});
        for (std::size_t k = 0; k < kept.extent; ++k) {
          const std::size_t index = order_.index_of(ranks[k]);
          call.output(0).as<float>()[lines.offset(kept, k) + i] = x[index * along.inner];
          call.output(1).as<std::int64_t>()[lines.offset(kept, k) + i] = to_int(index);
        }
      }
    });
  }

 private:
  std::int64_t axis_;
  ranking order_;
};

class cum_sum_kernel {
 public:
  using op = ops::cum_sum;
  static constexpr std::string_view name = "cum_sum";
  static constexpr std::size_t first_parameter = 1;

  static bool accepts(request<op> node) {
    return (types::float32 | types::indices).contains(node.input(0).type);
  }
  explicit cum_sum_kernel(request<op> node)
      : exclusive_{node[attr<"exclusive">]}, reverse_{node[attr<"reverse">]} {}

  static axis_split prepare(const kernel_call& call) {
    return split_at(call.input(0).shape, normalize_axis(index_at(call.input(1), 0), call.input(0).rank()));
  }

  void run(const axis_split& along, const kernel_call& call) const {
    if (call.output().type == element_type::float32) return accumulate<float, double>(along, call);
    if (call.output().type == element_type::int32)
      return accumulate<std::int32_t, std::uint32_t>(along, call);
    accumulate<std::int64_t, std::uint64_t>(along, call);
  }

 private:
  template <class T, class Total>
  void accumulate(const axis_split& along, const kernel_call& call) const {
    for_each_line_group(along, *call.pool, [&](line_group lines) {
      std::array<Total, line_group::most> totals;
      std::fill_n(totals.begin(), lines.count, 0);
      const T* x = call.input(0).as<T>();
      T* y = call.output().as<T>();
      for (std::size_t k = 0; k < along.extent; ++k) {
        const std::size_t at = lines.offset(along, reverse_ ? along.extent - 1 - k : k);
        for (std::size_t i = 0; i < lines.count; ++i) {
          const Total next = totals[i] + static_cast<Total>(x[at + i]);
          y[at + i] = static_cast<T>(exclusive_ ? totals[i] : next);
          totals[i] = next;
        }
      }
    });
  }

  bool exclusive_;
  bool reverse_;
};

template <class = void>
kernel_set scanning_kernels() {
  return kernels<search_kernel<ops::arg_max>, search_kernel<ops::arg_min>, top_k_kernel, cum_sum_kernel>();
}

}  // namespace graft::cpu::detail
