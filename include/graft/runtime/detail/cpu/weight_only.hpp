#pragma once

#include <graft/ops/internal/weight_only.hpp>
#include <graft/runtime/detail/cpu/support/fused_node.hpp>
#include <graft/simd/detail/dense/code_gemm.hpp>
#include <graft/simd/float_view.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

// Weights that stay int4 or int8 in memory, while all arithmetic is in float.
namespace graft::cpu::detail {

class weight_only_matmul_kernel {
 public:
  using op = ops::weight_only_matmul;
  using plan = simd::detail::code_gemm;
  static constexpr std::string_view name = "weight_only_matmul";

  static bool accepts(request<op> node) {
    return node.input(fused_input::weights).invariant && node.input(op::scales).invariant &&
           (!node.input(op::zero_points) || node.input(op::zero_points).invariant);
  }
  static bool absorbs(std::size_t input) { return input == fused_input::weights || input >= op::scales; }

  explicit weight_only_matmul_kernel(request<op> node)
      : applied_{activation_of(node)}, weights_{pack(node)} {}

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    return {weights_, call.output().size() / weights_.shape().columns, call.pool->size()};
  }
  static scratch_size scratch(const plan& planned) { return {.per_thread = planned.scratch_size()}; }
  void run(const plan& planned, const kernel_call& call) const {
    planned.run(call.input(fused_input::data).as<float>(), epilogue_of(call, applied_), workers_of(call));
  }

 private:
  static simd::detail::code_matrix pack(request<op> node) {
    using simd::detail::code_matrix;
    const tensor codes = node.input(fused_input::weights).value;
    const tensor scales = node.input(op::scales).value;
    require(ops::detail::signed_codes.contains(codes.type()) && scales.type() == element_type::float32,
            "cannot pack ", codes, " with scales of ", scales);
    const auto blocks = ops::detail::scale_blocks::of(codes.shape(), scales.shape(), node[attr<"axis">],
                                                      node[attr<"block_size">]);
    const bool transposed = node[attr<"transB">];
    const tensor zeros = node.input(op::zero_points).value;
    require(!zeros || (zeros.type() == codes.type() && zeros.size() == scales.size()), "cannot pack ", codes,
            " with zero points of ", zeros);
    const bool has_zeros =
        zeros && std::ranges::any_of(zeros.bytes(), [](std::byte b) { return b != std::byte{0}; });
    const code_matrix::layout shape =
        transposed ? code_matrix::layout{blocks.columns, blocks.rows, blocks.block_columns, has_zeros}
                   : code_matrix::layout{blocks.rows, blocks.columns, blocks.block_rows, has_zeros};
    const auto& kernels = simd::detail::active<simd::detail::weight_only_kernels>();
    const simd::detail::code_width& width = codes.type() == element_type::int4 ? kernels.int4 : kernels.int8;
    require(shape.block == shape.depth || shape.block % width.per_word == 0, "blocks of ", shape.block,
            " do not fill whole words");

    const auto parameters = [&, all = simd::float_view{scales.bytes()}](std::size_t k, std::size_t n) {
      const std::size_t at = transposed ? blocks.scale_at(n, k) : blocks.scale_at(k, n);
      return code_matrix::block_parameters{
          all[at], has_zeros ? ops::detail::code_at(zeros.bytes().data(), zeros.type(), at) : std::int8_t{0}};
    };
    return {width, shape, *node.pool, {codes.bytes().data(), transposed}, parameters};
  }

  simd::detail::activation applied_;
  simd::detail::code_matrix weights_;
};

class gather_codes_kernel {
 public:
  using op = ops::gather_codes;
  using plan = ops::detail::scale_blocks;
  static constexpr std::string_view name = "gather_codes";

  static bool accepts(request<op> /*node*/) { return true; }

  explicit gather_codes_kernel(request<op> node)
      : axis_{node[attr<"axis">]}, block_size_{node[attr<"block_size">]} {}

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    return plan::of(call.input(0).shape, call.input(2).shape, axis_, block_size_);
  }

  static void run(const plan& blocks, const kernel_call& call) {
    const tensor_view codes = call.input(0);
    const tensor_view indices = call.input(1);
    const std::byte* zero_points = call.input(op::zero_points).data;
    for (std::size_t i = 0, count = indices.size(); i < count; ++i) {
      const std::int64_t index =
          indices.type == element_type::int64 ? indices.as<std::int64_t>()[i] : indices.as<std::int32_t>()[i];
      op::decode_row(blocks, {codes.type, codes.data, call.input(2).as<float>(), zero_points}, index,
                     call.output().as<float>() + i * blocks.columns);
    }
  }

 private:
  std::int64_t axis_;
  std::int64_t block_size_;
};

template <class = void>
kernel_set weight_only_kernels() {
  return kernels<weight_only_matmul_kernel, gather_codes_kernel>();
}

}  // namespace graft::cpu::detail
