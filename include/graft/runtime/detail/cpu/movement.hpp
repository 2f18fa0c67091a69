#pragma once

#include <graft/ops/generator.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/padding.hpp>
#include <graft/ops/rearrangement.hpp>
#include <graft/runtime/detail/cpu/support/operands.hpp>
#include <graft/runtime/detail/cpu/support/strided_copy.hpp>
#include <graft/runtime/device.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The operators that are copies between strided views, whatever their element type.
namespace graft::cpu::detail {

/// A copy from an input to an output. From an omitted input, which is one element, it copies zeros.
struct transfer {
  strided_copy copy;
  std::size_t input = 0;
  std::size_t output = 0;
};

struct copying_kernel {
  using plan = std::vector<transfer>;

  static bool accepts(const node_request& node) { return element_size(node.input(0).type) != 0; }

  [[gnu::noinline]] static void run(const plan& transfers, const kernel_call& call) {
    static constexpr std::array<std::byte, 16> zero{};
    for (const transfer& t : transfers) {
      const tensor_view source = call.input(t.input);
      t.copy.run(source ? source.data : zero.data(), call.output(t.output).data, *call.pool);
    }
  }

 protected:
  using view = ops::detail::strided_view;

  [[gnu::noinline]] static plan whole_output(const kernel_call& call, const view& from,
                                             std::size_t input = 0) {
    return {{{element_size(call.output().type), from}, input}};
  }
};

class transpose_kernel : public copying_kernel {
 public:
  using op = ops::transpose;
  static constexpr std::string_view name = "transpose";

  explicit transpose_kernel(request<op> node) : perm_{node[attr<"perm">]} {}

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    return whole_output(
        call, ops::detail::permuted_view(shape_of(call.input(0)), op::order(perm_, call.input(0).rank())));
  }

 private:
  std::optional<ints> perm_;
};

class concat_kernel : public copying_kernel {
 public:
  using op = ops::concat;
  static constexpr std::string_view name = "concat";

  explicit concat_kernel(request<op> node) : axis_{node[attr<"axis">]} {}

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    const std::size_t axis = normalize_axis(axis_, call.output().rank());
    const ints strides = row_major_strides(call.output().shape);
    plan parts;
    std::int64_t start = 0;
    for (const tensor_view& part : call.inputs) {
      const view all{shape_of(part), row_major_strides(part.shape)};
      parts.push_back({{element_size(part.type), all, strides, start * strides[axis]}, parts.size()});
      start += part.shape[axis];
    }
    return parts;
  }

 private:
  std::int64_t axis_;
};

class split_kernel : public copying_kernel {
 public:
  using op = ops::split;
  static constexpr std::string_view name = "split";

  explicit split_kernel(request<op> node) : axis_{node[attr<"axis">]} {}

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    const std::size_t axis = normalize_axis(axis_, call.input(0).rank());
    plan parts;
    std::int64_t start = 0;
    for (const mutable_view& part : call.outputs) {
      const view some = op::part(shape_of(call.input(0)), shape_of(part), axis, start);
      parts.push_back({{element_size(part.type), some}, 0, parts.size()});
      start += part.shape[axis];
    }
    return parts;
  }

 private:
  std::int64_t axis_;
};

struct slice_kernel : copying_kernel {
  using op = ops::slice;
  static constexpr std::string_view name = "slice";
  static constexpr std::size_t first_parameter = 1;

  explicit slice_kernel(request<op> /*node*/) {}

  static plan prepare(const kernel_call& call) {
    const ints starts = indices_of(call.input(1));
    const ints axes = call.input(3) ? indices_of(call.input(3)) : ops::detail::first_integers(starts.size());
    const ints steps = call.input(4) ? indices_of(call.input(4)) : ints(starts.size(), 1);
    return whole_output(call,
                        op::view(shape_of(call.input(0)), shape_of(call.output()), starts, axes, steps));
  }
};

/// Expand or Tile.
template <class Op>
struct repeat_kernel : copying_kernel {
  using op = Op;
  static constexpr std::string_view name = "repeat";

  explicit repeat_kernel(request<op> /*node*/) {}

  static plan prepare(const kernel_call& call) {
    return whole_output(call, op::view(shape_of(call.input(0)), shape_of(call.output())));
  }
};

/// DepthToSpace or SpaceToDepth.
template <class Op>
class block_kernel : public copying_kernel {
 public:
  using op = Op;
  static constexpr std::string_view name = "move_blocks";

  explicit block_kernel(request<op> node) : size_{node[attr<"blocksize">]}, mode_{node[attr<"mode">]} {}

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    return whole_output(call, op::view(shape_of(call.input(0)), size_, mode_));
  }

 private:
  std::int64_t size_;
  std::string mode_;
};

/// Fills the output, and then copies what cropping leaves of the input.
struct constant_pad_kernel : copying_kernel {
  using op = ops::pad;
  static constexpr std::string_view name = "constant_pad";
  static constexpr std::size_t first_parameter = 1;

  static bool accepts(request<op> node) {
    return copying_kernel::accepts(node) && node[attr<"mode">] == "constant";
  }
  explicit constant_pad_kernel(request<op> /*node*/) {}

  static plan prepare(const kernel_call& call) {
    const tensor_view x = call.input(0);
    const ints pads = indices_of(call.input(1));
    const ints axes = call.input(3) ? indices_of(call.input(3)) : ops::detail::first_integers(x.rank());
    const ints strides = row_major_strides(call.output().shape);
    plan steps = whole_output(call, {{to_int(call.output().size())}, {0}}, 2);
    view kept{shape_of(x), row_major_strides(x.shape)};
    std::int64_t start = 0;
    for (std::size_t i = 0; i < axes.size(); ++i) {
      const std::size_t axis = normalize_axis(axes[i], x.rank());
      const auto cropped = [&](std::int64_t pad) {
        return -std::clamp<std::int64_t>(pad, -x.shape[axis], 0);
      };
      kept.shape[axis] -= cropped(pads[i]) + cropped(pads[i + axes.size()]);
      if (kept.shape[axis] <= 0) return steps;
      kept.first += cropped(pads[i]) * kept.strides[axis];
      start += std::max<std::int64_t>(pads[i], 0) * strides[axis];
    }
    steps.push_back({{element_size(x.type), kept, strides, start}});
    return steps;
  }
};

class fill_kernel {
 public:
  using op = ops::constant_of_shape;
  static constexpr std::string_view name = "fill";

  static bool accepts(request<op> node) { return element_size(node.outputs[0].type) != 0; }
  explicit fill_kernel(request<op> node) : value_{node[attr<"value">].value_or(tensor::scalar(0.0F))} {}

  static std::size_t prepare(const kernel_call& call) { return call.output().size(); }
  void run(std::size_t count, const kernel_call& call) const {
    repeat_bytes(call.output().data, value_.bytes().data(), value_.bytes().size(), count);
  }

 private:
  tensor value_;
};

template <class = void>
kernel_set movement_kernels() {
  return kernels<transpose_kernel, concat_kernel, split_kernel, slice_kernel, repeat_kernel<ops::expand>,
                 repeat_kernel<ops::tile>, block_kernel<ops::depth_to_space>,
                 block_kernel<ops::space_to_depth>, constant_pad_kernel, fill_kernel>();
}

}  // namespace graft::cpu::detail
