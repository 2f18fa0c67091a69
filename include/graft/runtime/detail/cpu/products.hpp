#pragma once

#include <graft/runtime/detail/cpu/support/fused_node.hpp>
#include <graft/simd/detail/dense/batched_gemm.hpp>
#include <graft/simd/detail/dense/depthwise.hpp>
#include <graft/simd/detail/dense/implicit_gemm.hpp>
#include <graft/simd/detail/dense/winograd.hpp>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

// Float convolutions and matrix products.
namespace graft::cpu::detail {

template <class Op, class Form, fixed_string Algorithm, fixed_string Name>
class implicit_gemm_kernel : public weighted_kernel<Op, Algorithm, Name> {
 public:
  using plan = simd::detail::implicit_gemm;

  explicit implicit_gemm_kernel(request<Op> node)
      : form_{node},
        applied_{activation_of(node)},
        weights_{simd::detail::pack_floats(form_.weights(node), *node.pool)} {}

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    return {weights_, form_.place(call), call.pool->size()};
  }
  static scratch_size scratch(const plan& planned) { return {.per_thread = planned.scratch_size()}; }
  void run(const plan& planned, const kernel_call& call) const {
    planned.run(call.input(0).data, epilogue_of(call, applied_), workers_of(call));
  }

 private:
  Form form_;
  simd::detail::activation applied_;
  simd::detail::packed_matrix weights_;
};

template <fixed_string Algorithm, fixed_string Name, auto Transforms>
class winograd_kernel : public weighted_kernel<ops::fused_conv, Algorithm, Name> {
 public:
  using plan = simd::detail::winograd_convolution;

  explicit winograd_kernel(request<ops::fused_conv> node)
      : form_{node},
        applied_{activation_of(node)},
        weights_{simd::detail::pack_winograd(form_.weights(node), transforms(), *node.pool)} {}

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    return {weights_, transforms(), form_.place(call), call.pool->size()};
  }
  static scratch_size scratch(const plan& planned) { return {.per_thread = planned.scratch_size()}; }
  void run(const plan& planned, const kernel_call& call) const {
    planned.run(call.input(0).as<float>(), epilogue_of(call, applied_), workers_of(call));
  }

 private:
  static const simd::detail::winograd_transforms& transforms() {
    return simd::detail::active<simd::detail::filter_kernels>().*Transforms;
  }

  convolution_form form_;
  simd::detail::activation applied_;
  simd::detail::packed_matrix weights_;
};

class depthwise_kernel : public weighted_kernel<ops::fused_conv, "depthwise", "depthwise_conv"> {
 public:
  using plan = simd::detail::depthwise_convolution;

  explicit depthwise_kernel(request<op> node)
      : form_{node},
        applied_{activation_of(node)},
        weights_{by_taps(node.input(fused_input::weights).value.bytes(), form_.weights(node).filters)} {}

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    return {{reinterpret_cast<const std::uint32_t*>(weights_.bytes.data()),
             simd::detail::active<simd::detail::filter_kernels>().depthwise, sizeof(float)},
            form_.place(call),
            call.pool->size()};
  }
  void run(const plan& planned, const kernel_call& call) const {
    planned.run(call.input(0).data, epilogue_of(call, applied_), *call.pool);
  }

 private:
  convolution_form form_;
  simd::detail::activation applied_;
  writable_bytes weights_;
};

/// Takes MatMul itself too, whose operands may be vectors.
template <class Op>
class batched_matmul_kernel {
 public:
  using op = Op;
  using plan = simd::detail::batched_gemm;
  static constexpr std::string_view name = "batched_matmul";

  static bool accepts(request<op> node) { return node.input(0).type == element_type::float32; }

  explicit batched_matmul_kernel([[maybe_unused]] request<op> node) {
    if constexpr (has_attribute<Op, "transB">) {
      applied_ = activation_of(node);
      transposed_ = node[attr<"transB">];
    }
  }

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    extents right(call.input(1).shape.begin(), call.input(1).shape.end());
    if (transposed_) std::swap(right[right.size() - 2], right.back());
    const ops::detail::matmul_layout of{{call.input(0).shape.begin(), call.input(0).shape.end()}, right};
    std::vector<plan::pairing> pairings;
    ops::detail::for_each_row(of.batch, {of.a_strides, of.b_strides}, [&](const ops::detail::row& r) {
      for (std::size_t i = 0; i < r.size; ++i) pairings.push_back({r.at(0, i), r.at(1, i)});
    });
    return {{of.m, of.n, of.k, transposed_}, std::move(pairings), call.pool->size()};
  }

  static scratch_size scratch(const plan& planned) { return {.per_thread = planned.scratch_size()}; }

  void run(const plan& planned, const kernel_call& call) const {
    simd::detail::epilogue finish = epilogue_of(call, applied_);
    if (call.input(1).rank() == 1) finish.stride = 1;
    planned.run(call.input(0).as<float>(), call.input(1).as<float>(), finish, workers_of(call));
  }

 private:
  simd::detail::activation applied_;
  bool transposed_ = false;
};

template <class = void>
kernel_set products_kernels() {
  using simd::detail::filter_kernels;
  return kernels<implicit_gemm_kernel<ops::fused_conv, convolution_form, "gemm", "gemm_conv">,
                 implicit_gemm_kernel<ops::fused_conv, convolution_form, "direct", "direct_conv">,
                 implicit_gemm_kernel<ops::fused_conv, convolution_form, "pointwise", "pointwise_conv">,
                 winograd_kernel<"winograd_2", "winograd_2_conv", &filter_kernels::winograd_2>,
                 winograd_kernel<"winograd_4", "winograd_4_conv", &filter_kernels::winograd_4>,
                 depthwise_kernel,
                 implicit_gemm_kernel<ops::fused_matmul, matrix_form, "packed", "packed_matmul">,
                 batched_matmul_kernel<ops::fused_matmul>, batched_matmul_kernel<ops::matmul>>();
}

}  // namespace graft::cpu::detail
