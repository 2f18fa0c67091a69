#pragma once

#include <graft/runtime/detail/cpu/support/fused_node.hpp>
#include <graft/runtime/detail/cpu/support/operands.hpp>
#include <graft/simd/detail/dense/batched_gemm.hpp>
#include <graft/simd/detail/dense/depthwise.hpp>
#include <graft/simd/detail/dense/implicit_gemm.hpp>
#include <graft/simd/detail/dense/sequence_convolution.hpp>
#include <graft/simd/detail/dense/tapwise_convolution.hpp>
#include <graft/simd/detail/dense/transposed_convolution.hpp>
#include <graft/simd/detail/dense/winograd.hpp>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

// Float convolutions and matrix products.
namespace graft::cpu::detail {

template <class Op, class Form, fixed_string Algorithm, fixed_string Name>
class implicit_gemm_kernel : public weighted_kernel<Op, Algorithm, Name> {
  using plain = simd::detail::implicit_gemm;
  using tapwise = simd::detail::tapwise_convolution;

 public:
  using plan = std::variant<plain, tapwise>;

  explicit implicit_gemm_kernel(request<Op> node)
      : form_{node},
        applied_{activation_of(node)},
        weights_{simd::detail::pack_floats(form_.weights(node), *node.pool)} {}

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    const simd::detail::image_window window = form_.place(call);
    if (tapwise::suits(weights_, window)) return tapwise{weights_, window, call.pool->size()};
    return plain{weights_, window, call.pool->size()};
  }
  static scratch_size scratch(const plan& planned) {
    return {.per_thread = std::visit([](const auto& one) { return one.scratch_size(); }, planned)};
  }
  void run(const plan& planned, const kernel_call& call) const {
    std::visit(
        [&](const auto& one) { one.run(call.input(0).data, epilogue_of(call, applied_), workers_of(call)); },
        planned);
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

class sequence_kernel : public weighted_kernel<ops::fused_conv, "sequence", "sequence_conv"> {
  using transformed = simd::detail::sequence_convolution;
  using plain = simd::detail::implicit_gemm;

 public:
  using plan = std::variant<transformed, plain>;

  explicit sequence_kernel(request<op> node)
      : form_{node},
        applied_{activation_of(node)},
        weights_{simd::detail::pack_floats(form_.weights(node), *node.pool)} {}

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    const simd::detail::image_window window = form_.place(call);
    if (const auto* transforms = transformed::best_for(weights_, window))
      return transformed{weights_, *transforms, window, call.pool->size()};
    return plain{weights_, window, call.pool->size()};
  }
  static scratch_size scratch(const plan& planned) {
    return {.per_thread = std::visit([](const auto& one) { return one.scratch_size(); }, planned)};
  }
  void run(const plan& planned, const kernel_call& call) const {
    const simd::detail::epilogue finish = epilogue_of(call, applied_);
    if (const auto* one = std::get_if<plain>(&planned))
      return one->run(call.input(0).data, finish, workers_of(call));
    std::get<transformed>(planned).run(call.input(0).as<float>(), finish, workers_of(call));
  }

 private:
  convolution_form form_;
  simd::detail::activation applied_;
  simd::detail::packed_matrix weights_;
};

class transposed_conv_kernel {
 public:
  using op = ops::conv_transpose;
  using plan = simd::detail::transposed_convolution;
  static constexpr std::string_view name = "transposed_conv";

  static bool accepts(request<op> node) {
    const operand w = node.input(1);
    return node[attr<"channels_last">] && w.type == element_type::float32 && w.invariant &&
           (w.rank == 3 || w.rank == 4) && (!w.value || w.value.size() > 0);
  }
  static bool absorbs(std::size_t input) { return input == 1; }

  explicit transposed_conv_kernel(request<op> node)
      : attributes_{node.attributes.begin(), node.attributes.end()}, weights_{stored(node), *node.pool} {}

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    const extents y = ops::detail::to_channels_first(shape_of(call.output()));
    const ops::detail::placed_window placed =
        op::layout_of(attributes_, ops::detail::to_channels_first(shape_of(call.input(0))),
                      shape_of(call.input(1)), y)
            .window;
    return {weights_, image_window_of(placed, y[0], y[1]), call.pool->size()};
  }
  static scratch_size scratch(const plan& planned) { return {.per_thread = planned.scratch_size()}; }
  static void run(const plan& planned, const kernel_call& call) {
    planned.run(call.input(0).as<float>(), call.input(2).as<float>(), call.output().as<float>(),
                workers_of(call));
  }

 private:
  static simd::detail::stored_weights stored(request<op> node) {
    const tensor& w = node.inputs[1].value;
    const std::int64_t groups = node[attr<"group">];
    // The shape function will say the same, but only after the weights have been packed.
    require(w.rank() >= 3 && groups > 0 && w.shape()[0] % groups == 0, "weights of shape ", w.shape(),
            " do not make ", groups, " groups");
    return {.data = w.bytes().data(),
            .filters = to_size(w.shape()[0]),
            .channels = to_size(w.shape()[1]),
            .groups = to_size(groups),
            .taps = element_count(std::span{w.shape()}.subspan(2))};
  }

  std::vector<attribute_value> attributes_;
  simd::detail::spreading_weights weights_;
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
                 sequence_kernel, depthwise_kernel, transposed_conv_kernel,
                 implicit_gemm_kernel<ops::fused_matmul, matrix_form, "packed", "packed_matmul">,
                 batched_matmul_kernel<ops::fused_matmul>, batched_matmul_kernel<ops::matmul>>();
}

}  // namespace graft::cpu::detail
