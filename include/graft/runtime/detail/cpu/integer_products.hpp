#pragma once

#include <graft/ops/integer_products.hpp>
#include <graft/runtime/detail/cpu/support/requantizer.hpp>
#include <graft/simd/detail/dense/code_winograd.hpp>
#include <graft/simd/detail/dense/depthwise.hpp>
#include <graft/simd/detail/dense/implicit_gemm.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

// Convolutions and matrix products of 8-bit codes.
namespace graft::cpu::detail {

template <class Op, class Form, fixed_string Algorithm, fixed_string Name>
class integer_gemm_kernel : public weighted_kernel<Op, Algorithm, Name> {
 public:
  using plan = simd::detail::implicit_gemm;

  explicit integer_gemm_kernel(request<Op> node)
      : form_{node},
        applied_{activation_of(node)},
        data_type_{node.input(fused_input::data).type},
        weights_{pack_weights(form_.weights(node), node, fused_input::weight_zero)} {}

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    return {weights_.packed(), form_.place(call), call.pool->size()};
  }

  [[nodiscard]] scratch_size scratch(const plan& planned) const {
    const std::size_t columns = weights_.packed().columns();
    return {requantizer::scratch_size(columns) + column_list_size(columns),
            planned.scratch_size(data_type_ == element_type::int8)};
  }

  void run(const plan& planned, const kernel_call& call) const {
    const simd::detail::code_format codes = format_of(data_type_, call.input(fused_input::data_zero));
    std::byte* room = call.shared_scratch + requantizer::scratch_size(weights_.packed().columns());
    const requantizer steps{call, applied_, weights_.offsets(codes, room)};
    planned.run(call.input(0).data, steps.finish(), workers_of(call), codes);
  }

 private:
  Form form_;
  simd::detail::activation applied_;
  element_type data_type_;
  simd::detail::integer_weights weights_;
};

class integer_winograd_kernel
    : public weighted_kernel<ops::quantized_conv, "winograd_4", "int8_winograd_conv"> {
 public:
  using plan = simd::detail::code_winograd;

  /// Before the weights are known, it leaves them to the plain kernel, which is on the same device.
  static bool accepts(request<op> node) {
    const operand filters = node.input(fused_input::weights);
    if (!weighted_kernel::accepts(node) || !filters.value) return false;
    return simd::detail::suits_code_winograd(convolution_form{node}.weights(node), is_signed(node),
                                             zeros(node));
  }

  explicit integer_winograd_kernel(request<op> node)
      : form_{node},
        applied_{activation_of(node)},
        weights_{simd::detail::pack_code_winograd(form_.weights(node), is_signed(node), zeros(node),
                                                  *node.pool)} {}

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    return {weights_, form_.place(call), call.pool->size()};
  }

  [[nodiscard]] scratch_size scratch(const plan& planned) const {
    return {requantizer::scratch_size(weights_.columns()), planned.scratch_size()};
  }

  void run(const plan& planned, const kernel_call& call) const {
    const requantizer steps{call, applied_, nullptr};
    planned.run(call.input(0).data, steps.finish(), workers_of(call),
                format_of(call.input(0).type, call.input(fused_input::data_zero)));
  }

 private:
  static bool is_signed(const node_request& node) {
    return node.input(fused_input::weights).type == element_type::int8;
  }
  static std::vector<std::int32_t> zeros(const node_request& node) {
    return weight_zeros(node.input(fused_input::weight_zero).value,
                        to_size(node.input(fused_input::weights).value.shape()[0]));
  }

  convolution_form form_;
  simd::detail::activation applied_;
  simd::detail::packed_matrix weights_;
};

class integer_depthwise_kernel
    : public weighted_kernel<ops::quantized_conv, "depthwise", "int8_depthwise_conv"> {
 public:
  using plan = simd::detail::depthwise_convolution;

  /// A longer filter's sums might not be exact. Before the weights are known, it takes them for short.
  static bool accepts(request<op> node) {
    constexpr std::size_t most_taps = (1U << 24U) / (255 * 255);
    const tensor filters = node.input(fused_input::weights).value;
    return weighted_kernel::accepts(node) &&
           (!filters || filters.rank() == 0 || filters.size() <= most_taps * to_size(filters.shape()[0]));
  }

  explicit integer_depthwise_kernel(request<op> node)
      : form_{node},
        applied_{activation_of(node)},
        channels_{form_.weights(node).filters},
        weights_{centred(node)} {}

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    return {{reinterpret_cast<const std::uint32_t*>(weights_.bytes.data()),
             simd::detail::active<simd::detail::integer_dense_kernels>().depthwise, 1},
            form_.place(call),
            call.pool->size()};
  }

  [[nodiscard]] scratch_size scratch(const plan& /*planned*/) const {
    return {requantizer::scratch_size(channels_)};
  }

  void run(const plan& planned, const kernel_call& call) const {
    const requantizer steps{call, applied_, nullptr};
    planned.run(call.input(0).data, steps.finish(), *call.pool,
                format_of(call.input(0).type, call.input(fused_input::data_zero)));
  }

 private:
  [[nodiscard]] writable_bytes centred(const node_request& node) const {
    floats words = node.input(fused_input::weights).value.to_vector<float>();
    const std::vector<std::int32_t> zeros =
        weight_zeros(node.input(fused_input::weight_zero).value, channels_);
    const std::size_t taps = words.size() / channels_;
    for (std::size_t i = 0; i < words.size(); ++i) words[i] -= static_cast<float>(zeros[i / taps]);
    return by_taps(std::as_bytes(std::span{words}), channels_);
  }

  convolution_form form_;
  simd::detail::activation applied_;
  std::size_t channels_;
  writable_bytes weights_;
};

/// MatMulInteger where no rule has joined it to its scales.
class matmul_integer_kernel {
 public:
  using op = ops::matmul_integer;
  using plan = simd::detail::implicit_gemm;
  static constexpr std::string_view name = "int8_matmul_sums";

  static bool accepts(request<op> node) {
    const operand data_zeros = node.input(data_zero);
    const operand zeros = node.input(weight_zero);
    return node.input(1).invariant && node.input(1).rank == 2 && (!data_zeros || data_zeros.rank == 0) &&
           (!zeros || zeros.invariant);
  }

  explicit matmul_integer_kernel(request<op> node)
      : form_{node},
        data_type_{node.input(0).type},
        weights_{pack_weights(form_.weights(node), node, weight_zero)} {}

  static bool absorbs(std::size_t input) { return input == 1; }

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    return {weights_.packed(), form_.place(call), call.pool->size()};
  }

  [[nodiscard]] scratch_size scratch(const plan& planned) const {
    return {column_list_size(weights_.packed().columns()),
            planned.scratch_size(data_type_ == element_type::int8)};
  }

  void run(const plan& planned, const kernel_call& call) const {
    if (weights_.packed().depth() == 0)
      return static_cast<void>(std::ranges::fill(call.output().bytes(), std::byte{0}));
    const simd::detail::code_format codes = format_of(data_type_, call.input(data_zero));
    const simd::detail::requantization steps{.offsets = weights_.offsets(codes, call.shared_scratch),
                                             .output = simd::detail::stored_as::sums};
    planned.run(call.input(0).data,
                {.output = call.output().data, .stride = weights_.packed().columns(), .integer = &steps},
                workers_of(call), codes);
  }

 private:
  static constexpr std::size_t data_zero = 2;
  static constexpr std::size_t weight_zero = 3;

  matrix_form form_;
  element_type data_type_;
  simd::detail::integer_weights weights_;
};

template <class = void>
kernel_set integer_products_kernels() {
  return kernels<
      integer_gemm_kernel<ops::quantized_conv, convolution_form, "gemm", "int8_gemm_conv">,
      integer_gemm_kernel<ops::quantized_conv, convolution_form, "direct", "int8_direct_conv">,
      integer_gemm_kernel<ops::quantized_conv, convolution_form, "pointwise", "int8_pointwise_conv">,
      integer_winograd_kernel,
      integer_gemm_kernel<ops::quantized_conv, convolution_form, "winograd_4", "int8_gemm_conv">,
      integer_depthwise_kernel,
      integer_gemm_kernel<ops::quantized_conv, convolution_form, "depthwise", "int8_gemm_conv">,
      integer_gemm_kernel<ops::quantized_matmul, matrix_form, "packed", "int8_packed_matmul">,
      matmul_integer_kernel>();
}

}  // namespace graft::cpu::detail
