#pragma once

#include <graft/ops/internal/rounded_products.hpp>
#include <graft/ops/internal/weight_only.hpp>
#include <graft/runtime/detail/cpu/support/fused_node.hpp>
#include <graft/simd/detail/dense/block_gemm.hpp>
#include <graft/simd/detail/dense/code_gemm.hpp>
#include <graft/simd/float_view.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

// Weights that stay int4 or int8 in memory, and meet floats or floats that are rounded in blocks.
namespace graft::cpu::detail {

/// One matrix of codes among a node's inputs.
class coded_layer {
 public:
  template <class Op>
  coded_layer(request<Op> node, ops::rounded_matmul::layer at)
      : codes_{node.input(at.weights).value},
        scales_{node.input(at.scales).value.converted(element_type::float32)},
        zeros_{node.input(at.zero_points).value},
        is_transposed_{node[attr<"transB">]},
        blocks_{ops::detail::scale_blocks::of(codes_.shape(), scales_.shape(), node[attr<"axis">],
                                              node[attr<"block_size">])} {
    require(ops::detail::signed_codes.contains(codes_.type()), "cannot pack ", codes_);
    require(!zeros_ || (zeros_.type() == codes_.type() && zeros_.size() == scales_.size()), "cannot pack ",
            codes_, " with zero points of ", zeros_);
    if (zeros_ && std::ranges::all_of(zeros_.bytes(), [](std::byte b) { return b == std::byte{0}; }))
      zeros_ = {};
  }

  static bool is_invariant(const node_request& node, ops::rounded_matmul::layer at) {
    return node.input(at.weights).invariant && node.input(at.scales).invariant &&
           (!node.input(at.zero_points) || node.input(at.zero_points).invariant);
  }

  [[nodiscard]] simd::detail::code_matrix for_floats(thread_pool& pool) const {
    const auto& kernels = simd::detail::active<simd::detail::weight_only_kernels>();
    const simd::detail::code_width& width = bits() == 4 ? kernels.int4 : kernels.int8;
    const simd::detail::stored_codes all = stored();
    return {width,
            {all.depth, all.columns, block_of(width.per_word), static_cast<bool>(zeros_)},
            pool,
            all,
            *this};
  }

  [[nodiscard]] simd::detail::block_matrix for_blocks(thread_pool& pool) const {
    const bool has_half_scales = std::ranges::all_of(
        scales_.values<float>(), [](float scale) { return float16::from(scale).widen() == scale; });
    return {{bits(), block_of(simd::detail::rounded_block::size), has_half_scales, static_cast<bool>(zeros_)},
            stored(),
            *this,
            pool};
  }

  simd::detail::block_parameters operator()(std::size_t row, std::size_t column) const {
    const std::size_t at = is_transposed_ ? blocks_.scale_at(column, row) : blocks_.scale_at(row, column);
    return {simd::float_view{scales_.bytes()}[at],
            zeros_ ? ops::detail::code_at(zeros_.bytes().data(), zeros_.type(), at) : std::int8_t{0}};
  }

  [[nodiscard]] simd::detail::stored_codes stored() const {
    return {codes_.bytes().data(), is_transposed_ ? blocks_.columns : blocks_.rows,
            is_transposed_ ? blocks_.rows : blocks_.columns, is_transposed_};
  }

 private:
  [[nodiscard]] std::size_t bits() const { return bit_width(codes_.type()); }

  /// The inputs that share a scale.
  [[nodiscard]] std::size_t block_of(std::size_t unit) const {
    const std::size_t block = is_transposed_ ? blocks_.block_columns : blocks_.block_rows;
    require(block == stored().depth || block % unit == 0, "blocks of ", block, " are no multiple of ", unit);
    return block;
  }

  tensor codes_;
  tensor scales_;
  tensor zeros_;
  bool is_transposed_;
  ops::detail::scale_blocks blocks_;
};

class weight_only_matmul_kernel {
 public:
  using op = ops::weight_only_matmul;
  using plan = simd::detail::code_gemm;
  static constexpr std::string_view name = "weight_only_matmul";

  static bool accepts(request<op> node) { return coded_layer::is_invariant(node, only_layer); }
  static bool absorbs(std::size_t input) { return input == fused_input::weights || input >= op::scales; }

  explicit weight_only_matmul_kernel(request<op> node)
      : applied_{activation_of(node)}, weights_{coded_layer{node, only_layer}.for_floats(*node.pool)} {}

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    return {weights_, call.output().size() / weights_.shape().columns, call.pool->size()};
  }
  static scratch_size scratch(const plan& planned) { return {.per_thread = planned.scratch_size()}; }
  void run(const plan& planned, const kernel_call& call) const {
    planned.run(call.input(fused_input::data).as<float>(), epilogue_of(call, applied_), workers_of(call));
  }

 private:
  static constexpr ops::rounded_matmul::layer only_layer = ops::rounded_matmul::layer_at(0);

  simd::detail::activation applied_;
  simd::detail::code_matrix weights_;
};

class rounded_matmul_kernel {
 public:
  using op = ops::rounded_matmul;
  using plan = simd::detail::block_gemm;
  static constexpr std::string_view name = "rounded_matmul";

  static bool accepts(request<op> node) {
    for (std::size_t i = 0; i < op::layer_count(node.outputs.size(), node[attr<"gated">]); ++i) {
      if (!coded_layer::is_invariant(node, op::layer_at(i))) return false;
    }
    return true;
  }

  [[nodiscard]] bool absorbs(std::size_t input) const {
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      const op::layer at = op::layer_at(i);
      if (input == at.weights || input == at.scales || input == at.zero_points) return true;
    }
    return false;
  }

  explicit rounded_matmul_kernel(request<op> node)
      : applied_{activation_of(node)}, is_gated_{node[attr<"gated">]} {
    for (std::size_t i = 0; i < op::layer_count(node.outputs.size(), is_gated_); ++i)
      layers_.push_back(coded_layer{node, op::layer_at(i)}.for_blocks(*node.pool));
  }

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    return {layers_, is_gated_, call.output().size() / layers_[0].columns(),
            to_size(call.input(0).shape.back()), call.pool->size()};
  }

  [[nodiscard]] scratch_size scratch(const plan& planned) const {
    return {.shared = layers_.size() * sizeof(simd::detail::epilogue) + planned.scratch_size()};
  }

  void run(const plan& planned, const kernel_call& call) const {
    const std::span finishes{reinterpret_cast<simd::detail::epilogue*>(call.shared_scratch), layers_.size()};
    std::construct_at(finishes.data(), epilogue_of(call, applied_));
    for (std::size_t i = 1; i < layers_.size(); ++i) {
      std::construct_at(&finishes[i],
                        simd::detail::epilogue{call.output(is_gated_ ? 0 : i).data, layers_[i].columns(),
                                               call.input(op::layer_at(i).bias).as<float>()});
    }
    planned.run(call.input(0).as<float>(), finishes, call.shared_scratch + finishes.size_bytes(), *call.pool);
  }

 private:
  simd::detail::activation applied_;
  bool is_gated_;
  std::vector<simd::detail::block_matrix> layers_;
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
      op::decode_row(blocks, {codes.type, codes.data, call.input(2).type, call.input(2).data, zero_points},
                     index, call.output().as<float>() + i * blocks.columns);
    }
  }

 private:
  std::int64_t axis_;
  std::int64_t block_size_;
};

template <class = void>
kernel_set weight_only_kernels() {
  return kernels<weight_only_matmul_kernel, rounded_matmul_kernel, gather_codes_kernel>();
}

}  // namespace graft::cpu::detail
