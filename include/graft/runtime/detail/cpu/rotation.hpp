#pragma once

#include <graft/ops/attention.hpp>
#include <graft/ops/internal/fused_rotation.hpp>
#include <graft/runtime/detail/cpu/support/decoding_table.hpp>
#include <graft/runtime/detail/cpu/support/operands.hpp>
#include <graft/runtime/detail/cpu/support/ranges.hpp>
#include <graft/runtime/device.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

// Rotary position embeddings.
namespace graft::cpu::detail {

class fused_rotation_kernel {
 public:
  using op = ops::fused_rotation;
  static constexpr std::string_view name = "rotation";

  static bool accepts(request<op> /*node*/) { return true; }
  explicit fused_rotation_kernel(request<op> node)
      : view_{ops::detail::head_view::parse(node[attr<"view">])} {}

  [[nodiscard]] op::layout prepare(const kernel_call& call) const {
    return {view_, call.input(0).shape, call.input(1).shape, call.input(2).shape, call.output().shape};
  }

  static void run(const op::layout& where, const kernel_call& call) {
    const std::size_t size = to_size(call.output().shape.back());
    const auto rotate = vector_decoding().rotate;
    for_each_range(*call.pool, call.output().size() / size, 2 * size * sizeof(float),
                   [&](std::size_t begin, std::size_t end) {
                     for (std::size_t row = begin; row < end; ++row) {
                       const auto [x, cos, sin] = where.starts_of(row);
                       rotate({call.input(0).as<float>() + x, call.input(1).as<float>() + cos,
                               call.input(2).as<float>() + sin, call.output().as<float>() + row * size,
                               size / 2, size / 2});
                     }
                   });
  }

 private:
  ops::detail::head_view view_;
};

class rotary_embedding_kernel {
 public:
  using op = ops::rotary_embedding;
  using plan = ops::detail::head_layout;
  static constexpr std::string_view name = "rotation";

  static bool accepts(request<op> node) { return node.input(0).type == element_type::float32; }
  explicit rotary_embedding_kernel(request<op> node)
      : heads_{node[attr<"num_heads">].value_or(1)}, is_interleaved_{node[attr<"interleaved">]} {}

  [[nodiscard]] plan prepare(const kernel_call& call) const { return {shape_of(call.input(0)), heads_}; }

  void run(const plan& layout, const kernel_call& call) const {
    const tensor_view ids = call.input(3);
    const std::size_t pairs = to_size(call.input(1).shape.back());
    const std::int64_t rows = to_int(call.input(1).size() / pairs);
    const std::size_t tokens = to_size(call.input(0).shape[0]) * layout.length;
    const std::size_t cost = 2 * layout.heads * layout.size * sizeof(float);
    for_each_range(*call.pool, tokens, cost, [&](std::size_t begin, std::size_t end) {
      for (std::size_t token = begin; token < end; ++token) {
        const std::int64_t row = ids ? index_at(ids, token % ids.size()) : to_int(token) % rows;
        require(row >= 0 && row < rows, "the position ", row, " is out of range for a cache of ", rows);
        for (std::size_t head = 0; head < layout.heads; ++head) {
          const std::size_t start = layout.at(token / layout.length, head, token % layout.length);
          const simd::detail::rotation one{call.input(0).as<float>() + start,
                                           call.input(1).as<float>() + to_size(row) * pairs,
                                           call.input(2).as<float>() + to_size(row) * pairs,
                                           call.output().as<float>() + start,
                                           pairs,
                                           0};
          is_interleaved_ ? rotate_neighbours(one) : vector_decoding().rotate(one);
          std::copy(one.x + 2 * pairs, one.x + layout.size, one.y + 2 * pairs);
        }
      }
    });
  }

 private:
  static void rotate_neighbours(const simd::detail::rotation& r) {
    for (std::size_t i = 0; i < r.half; ++i) {
      r.y[2 * i] = r.cos[i] * r.x[2 * i] - r.sin[i] * r.x[2 * i + 1];
      r.y[2 * i + 1] = r.sin[i] * r.x[2 * i] + r.cos[i] * r.x[2 * i + 1];
    }
  }

  std::int64_t heads_;
  bool is_interleaved_;
};

template <class = void>
kernel_set rotation_kernels() {
  return kernels<fused_rotation_kernel, rotary_embedding_kernel>();
}

}  // namespace graft::cpu::detail
