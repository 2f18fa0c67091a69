#pragma once

#include <graft/ops/internal/fused_products.hpp>
#include <graft/runtime/device.hpp>
#include <graft/simd/detail/dense/epilogue.hpp>
#include <graft/simd/detail/dense/image_window.hpp>
#include <graft/simd/detail/dense/packing.hpp>
#include <graft/simd/detail/dense/shares.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

// From the nodes of fused convolutions and products to the terms of their vector kernels.
namespace graft::cpu::detail {

using ops::detail::conv_algorithm;
using ops::detail::fused_input;

template <class Op>
simd::detail::activation activation_of(request<Op> node) {
  using named = ops::detail::fused_activation;
  using simd::detail::curve;
  switch (ops::detail::activation_of(node)) {
    case named::none: break;
    case named::relu: return {.is_limited = true, .low = 0};
    case named::clip: return {.is_limited = true, .low = node[attr<"alpha">], .high = node[attr<"beta">]};
    case named::gelu: return {curve::gelu};
    case named::gelu_tanh: return {curve::gelu_tanh};
    case named::silu: return {curve::silu};
    case named::hard_swish: return {curve::hard_swish};
    case named::leaky_relu: return {.shape = curve::leaky_relu, .slope = node[attr<"alpha">]};
  }
  return {};
}

inline simd::detail::epilogue epilogue_of(const kernel_call& call, const simd::detail::activation& applied) {
  const mutable_view& y = call.output();
  return {y.data, y.rank() == 0 ? 1 : to_size(y.shape.back()), call.input(fused_input::bias).as<float>(),
          call.input(fused_input::residual).data, applied};
}

inline simd::detail::workers workers_of(const kernel_call& call) { return {call.pool, call.scratch_by_seat}; }

/// The base of a kernel for one algorithm, which takes in its weights at load.
template <class Op, fixed_string Algorithm, fixed_string Name>
struct weighted_kernel {
  using op = Op;
  static constexpr std::string_view name = Name.view();

  static bool accepts(request<Op> node) {
    const operand zeros = node.input(fused_input::weight_zero);
    return node[attr<"algorithm">] == Algorithm.view() && node.input(fused_input::weights).invariant &&
           (!zeros || zeros.invariant);
  }
  static bool absorbs(std::size_t input) { return input == fused_input::weights; }
};

/// Depthwise filters of 32-bit elements, as words of [taps, channels].
inline writable_bytes by_taps(std::span<const std::byte> filters, std::size_t channels) {
  writable_bytes words = allocate_bytes(filters.size());
  simd::detail::transpose_elements<4>(filters.data(), channels, filters.size() / 4 / channels,
                                      words.bytes.data());
  return words;
}

inline simd::detail::image_window image_window_of(const ops::detail::placed_window& placed,
                                                  std::int64_t images, std::int64_t channels) {
  const auto sliding = [&](std::size_t axis) -> simd::detail::sliding_axis {
    if (axis >= placed.axes.size()) return {};
    const ops::detail::window_axis& a = placed.axes[axis];
    return {to_size(a.extent), to_size(a.positions), to_size(a.taps),
            to_size(a.stride), to_size(a.dilation),  to_size(a.before)};
  };
  return {to_size(images), sliding(0), sliding(1), to_size(channels)};
}

/// The filters of a convolution, and how they slide.
class convolution_form {
 public:
  template <class Op>
  explicit convolution_form(request<Op> node)
      : window_{ops::detail::window_of<Op>(node.attributes)},
        shape_{node.input(fused_input::weights).value.shape()},
        groups_{node[attr<"group">]},
        algorithm_{ops::detail::conv_algorithm_of(node)} {
    // The shape function will say the same, but only after the weights have been packed.
    require(ops::detail::can_convolve(algorithm_, shape_, groups_, window_) && groups_ > 0 &&
                shape_[0] % groups_ == 0,
            "the algorithm '", node[attr<"algorithm">], "' does not suit weights of shape ", shape_);
  }

  [[nodiscard]] simd::detail::stored_weights weights(const node_request& node) const {
    const std::size_t taps = element_count(kernel());
    const bool has_gaps = groups_ > 1 || shape_.size() == 3 || window_.axes(kernel()).back().dilation > 1;
    return {.data = node.input(fused_input::weights).value.bytes().data(),
            .filters = to_size(shape_[0]),
            .channels = to_size(shape_[1]),
            .groups = to_size(groups_),
            .taps = taps,
            .adjacent_taps = has_gaps ? 1 : to_size(shape_.back())};
  }

  [[nodiscard]] simd::detail::image_window place(const kernel_call& call) const {
    const std::span<const std::int64_t> x = call.input(fused_input::data).shape;
    const std::span<const std::int64_t> y = call.output().shape;
    if (algorithm_ == conv_algorithm::pointwise)
      return simd::detail::image_window::of_matrix(element_count(x.first(x.size() - 1)), to_size(x.back()));
    return image_window_of(window_.place(kernel(), {x.begin(), x.end() - 1}, {y.begin(), y.end() - 1}), x[0],
                           x.back());
  }

 private:
  [[nodiscard]] std::span<const std::int64_t> kernel() const { return std::span{shape_}.subspan(2); }

  ops::detail::sliding_window window_;
  extents shape_;
  std::int64_t groups_;
  conv_algorithm algorithm_;
};

/// The same for a product with one matrix of weights.
class matrix_form {
 public:
  template <class Op>
  explicit matrix_form(request<Op> node) {
    if constexpr (has_attribute<Op, "transB">) transposed_ = node[attr<"transB">];
    const extents shape = node.input(fused_input::weights).value.shape();
    require(shape.size() == 2, "weights of shape ", shape, " cannot be packed");
    depth_ = to_size(shape[transposed_ ? 1 : 0]);
    columns_ = to_size(shape[transposed_ ? 0 : 1]);
  }

  [[nodiscard]] simd::detail::stored_weights weights(const node_request& node) const {
    return {node.input(fused_input::weights).value.bytes().data(), columns_, depth_, transposed_};
  }

  [[nodiscard]] simd::detail::image_window place(const kernel_call& call) const {
    return simd::detail::image_window::of_matrix(call.output().size() / columns_, depth_);
  }

 private:
  bool transposed_ = false;
  std::size_t depth_ = 0;
  std::size_t columns_ = 0;
};

}  // namespace graft::cpu::detail
