#pragma once

#include <graft/ops/internal/channel_moments.hpp>
#include <graft/ops/internal/fused_norm.hpp>
#include <graft/ops/softmax.hpp>
#include <graft/runtime/detail/cpu/support/elementwise_table.hpp>
#include <graft/runtime/detail/cpu/support/ranges.hpp>
#include <graft/runtime/detail/cpu/support/reduction_table.hpp>
#include <graft/runtime/device.hpp>

#include <algorithm>
#include <cmath>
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

/// Takes the moments of blocks of pixels while they are in the cache, and merges them in order, in double.
class moments_kernel {
 public:
  using op = ops::channel_moments;
  static constexpr std::string_view name = "channel_moments";

  struct plan {
    std::size_t images;
    std::size_t pixels;
    std::size_t channels;
    std::size_t blocks;  ///< Of each image.

    [[nodiscard]] std::size_t height(std::size_t block) const {
      return std::min(block_height, pixels - block * block_height);
    }
  };

  static bool accepts(request<op> node) { return node.outputs.size() == 2; }
  explicit moments_kernel(request<op> node)
      : epsilon_{node[attr<"epsilon">]}, group_size_{to_size(node[attr<"group_size">])} {}

  static plan prepare(const kernel_call& call) {
    const tensor_view x = call.input(0);
    const std::size_t pixels = x.size() / call.output().size();
    return {to_size(x.shape[0]), pixels, to_size(x.shape.back()),
            simd::detail::piece_count(pixels, block_height)};
  }
  static scratch_size scratch(const plan& of) {
    return {.shared = of.images * of.blocks * 2 * of.channels * sizeof(float)};
  }

  void run(const plan& of, const kernel_call& call) const {
    auto* partial = reinterpret_cast<float*>(call.shared_scratch);  // [images, blocks, 2, channels]
    for_each_range(*call.pool, of.images * of.blocks, block_height * of.channels * sizeof(float),
                   [&](std::size_t begin, std::size_t end) {
                     for (std::size_t i = begin; i < end; ++i) {
                       const std::size_t first = i / of.blocks * of.pixels + i % of.blocks * block_height;
                       float* means = partial + 2 * i * of.channels;
                       vector_reductions().column_moments(call.input(0).as<float>() + first * of.channels,
                                                          of.height(i % of.blocks), of.channels, means,
                                                          means + of.channels);
                     }
                   });
    for (std::size_t first = 0; first < of.images * of.channels; first += group_size_) {
      const float* group = partial + first / of.channels * of.blocks * 2 * of.channels + first % of.channels;
      const auto mean_of = [&](auto term) {
        double sum = 0;
        for (std::size_t block = 0; block < of.blocks; ++block) {
          const float* means = group + 2 * block * of.channels;
          for (std::size_t c = 0; c < group_size_; ++c)
            sum += term(static_cast<double>(of.height(block)), means[c], means[of.channels + c]);
        }
        return sum / static_cast<double>(of.pixels * group_size_);
      };
      const double mean = mean_of([](double count, double own, double /*squares*/) { return count * own; });
      const double variance = mean_of([&](double count, double own, double squares) {
        return squares + count * (own - mean) * (own - mean);
      });
      std::fill_n(call.output(0).as<float>() + first, group_size_, static_cast<float>(mean));
      std::fill_n(call.output(1).as<float>() + first, group_size_,
                  static_cast<float>(1 / std::sqrt(variance + epsilon_)));
    }
  }

 private:
  static constexpr std::size_t block_height = 128;

  float epsilon_;
  std::size_t group_size_;
};

template <class = void>
kernel_set normalization_kernels() {
  return kernels<softmax_kernel<ops::softmax>, softmax_kernel<ops::log_softmax>, norm_kernel,
                 moments_kernel>();
}

}  // namespace graft::cpu::detail
