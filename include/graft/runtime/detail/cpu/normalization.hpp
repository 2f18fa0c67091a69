#pragma once

#include <graft/ops/internal/fused_norm.hpp>
#include <graft/ops/softmax.hpp>
#include <graft/runtime/detail/cpu/support/elementwise_table.hpp>
#include <graft/runtime/detail/cpu/support/ranges.hpp>
#include <graft/runtime/detail/cpu/support/reduction_table.hpp>
#include <graft/runtime/device.hpp>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace graft::cpu::detail {

/// Softmax or LogSoftmax of contiguous rows.
template <class Op>
class softmax_kernel {
 public:
  using op = Op;
  static constexpr std::string_view name = "softmax_rows";
  static constexpr aliasing aliases = aliasing::in_place;

  static bool accepts(request<op> node) {
    const std::int64_t axis = node[attr<"axis">];
    return node.input(0).type == element_type::float32 &&
           (axis == -1 || node[attr<"flatten">] || (axis >= 0 && node.input(0).rank == to_size(axis) + 1));
  }
  explicit softmax_kernel(request<op> node) : axis_{node[attr<"axis">]} {}

  [[nodiscard]] axis_split prepare(const kernel_call& call) const {
    return split_at(call.input(0).shape, normalize_axis(axis_, call.input(0).rank()));
  }

  static void run(const axis_split& along, const kernel_call& call) {
    const auto kernel =
        std::is_same_v<Op, ops::softmax> ? vector_reductions().softmax : vector_reductions().log_softmax;
    const std::size_t size = along.extent * along.inner;
    for_each_range(
        *call.pool, along.outer, 4 * size * sizeof(float), [&](std::size_t begin, std::size_t end) {
          for (std::size_t row = begin; row < end; ++row)
            kernel(call.input(0).as<float>() + row * size, call.output().as<float>() + row * size, size);
        });
  }

 private:
  std::int64_t axis_;
};

class norm_kernel {
 public:
  using op = ops::fused_norm;
  static constexpr std::string_view name = "norm_rows";

  static bool accepts(request<op> /*node*/) { return true; }
  explicit norm_kernel(request<op> node) : epsilon_{node[attr<"epsilon">]}, centres_{node[attr<"centres">]} {}

  static axis_split prepare(const kernel_call& call) {
    return split_at(call.output().shape, call.output().rank() - 1);
  }
  static scratch_size scratch(const axis_split& along) {
    return {.per_thread = along.extent * sizeof(float)};
  }

  void run(const axis_split& along, const kernel_call& call) const {
    const auto normalize = vector_reductions().normalize;
    const std::size_t size = along.extent;
    const float* addend = call.input(op::addend).as<float>();
    const bool quantizes = call.output().type != element_type::float32;
    const byte_writer write{call.input(op::y_scale), call.input(op::y_zero_point)};
    for_each_range(
        *call.pool, along.outer, 2 * size * sizeof(float), [&](std::size_t begin, std::size_t end) {
          for (std::size_t first = begin * size; first < end * size; first += size) {
            float* y = quantizes ? reinterpret_cast<float*>(call.thread_scratch())
                                 : call.output().as<float>() + first;
            normalize({call.input(op::x).as<float>() + first, addend != nullptr ? addend + first : nullptr,
                       call.input(op::scale).as<float>(), call.input(op::bias).as<float>(), y, size, epsilon_,
                       centres_});
            if (quantizes) write(y, call.output().data + first, size);
          }
        });
  }

 private:
  float epsilon_;
  bool centres_;
};

template <class = void>
kernel_set normalization_kernels() {
  return kernels<softmax_kernel<ops::softmax>, softmax_kernel<ops::log_softmax>, norm_kernel>();
}

}  // namespace graft::cpu::detail
