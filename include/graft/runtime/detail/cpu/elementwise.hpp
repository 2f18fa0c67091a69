#pragma once

#include <graft/ops/detail/cluster_steps.hpp>
#include <graft/ops/internal/cluster.hpp>
#include <graft/runtime/detail/cpu/support/block_machine.hpp>
#include <graft/runtime/detail/cpu/support/code_table.hpp>
#include <graft/runtime/detail/cpu/support/elementwise_table.hpp>
#include <graft/runtime/detail/cpu/support/scalar_steps.hpp>
#include <graft/runtime/device.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace graft::cpu::detail {

inline std::vector<element_type> input_types(const node_request& node) {
  std::vector<element_type> types;
  for (const operand& input : node.inputs) types.push_back(input.type);
  return types;
}

class cluster_kernel {
 public:
  using op = ops::elementwise_cluster;
  static constexpr std::string_view name = "elementwise_cluster";
  static constexpr aliasing aliases = aliasing::in_place;

  struct plan {
    std::optional<std::size_t> codes;  ///< The input to look up in a table, which the blocks then fill.
    broadcast_blocks blocks;
  };

  static bool accepts(request<op> /*node*/) { return true; }
  explicit cluster_kernel(request<op> node) : machine_{node.inputs.size(), steps_of(node)} {}

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    const std::optional<std::size_t> codes = machine_.length() > 2 ? code_table::key_of(call) : std::nullopt;
    if (!codes) return {codes, {call.output().shape, call.inputs}};
    std::vector<tensor_view> inputs{call.inputs.begin(), call.inputs.end()};
    for (tensor_view& x : inputs) x.shape = {};
    inputs[*codes].shape = code_table::shape;
    return {codes, {code_table::shape, inputs}};
  }

  [[nodiscard]] scratch_size scratch(const plan& planned) const { return machine_.scratch(planned.blocks); }

  void run(const plan& planned, const kernel_call& call) const {
    if (!planned.codes) return machine_.run(planned.blocks, call);
    code_table table;
    machine_.run_on(
        planned.blocks, call,
        [&](std::size_t i) {
          return i == planned.codes ? code_table::all_codes.data() : call.inputs[i].data;
        },
        table.data());
    table.look_up(call.inputs[*planned.codes].data, call.output(), *call.pool);
  }

 private:
  static std::vector<block_machine::step> steps_of(request<op> node) {
    std::vector<block_machine::step> steps;
    for (const ops::detail::cluster_step& s : op::program_of(node.attributes, input_types(node)))
      steps.push_back({vector_step(s.code), s.operands});
    return steps;
  }

  block_machine machine_;
};

/// Any elementwise operator on its own, as a program of one step. They all share this kernel.
class lone_step_kernel : public block_machine {
 public:
  using op = ops::add;
  static constexpr std::string_view name = "elementwise";
  static constexpr aliasing aliases = aliasing::in_place;

  static bool accepts(const node_request& node) { return step_of(node).function != nullptr; }
  explicit lone_step_kernel(const node_request& node)
      : block_machine{node.inputs.size(), {step_of(node)}},
        has_limits_{node.op->id == id_of<ops::clip>},
        scale_axis_{scale_axis_of(node)} {}

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    std::vector<tensor_view> inputs{call.inputs.begin(), call.inputs.end()};
    extents along_axis;
    if (scale_axis_ && inputs[1].size() != 1) {
      along_axis.assign(inputs[0].rank() - normalize_axis(*scale_axis_, inputs[0].rank()), 1);
      along_axis[0] = inputs[1].shape[0];
    }
    for (std::size_t i = 1; (scale_axis_ || has_limits_) && i < inputs.size(); ++i) {
      if (inputs[i]) inputs[i].shape = along_axis;
    }
    return {call.output().shape, inputs};
  }

 private:
  static std::optional<std::int64_t> scale_axis_of(const node_request& node) {
    if (node.op->id == id_of<ops::quantize_linear>) return request<ops::quantize_linear>{node}[attr<"axis">];
    if (node.op->id == id_of<ops::dequantize_linear>)
      return request<ops::dequantize_linear>{node}[attr<"axis">];
    return std::nullopt;
  }

  static bool has_blocked_scales(const node_request& node) {
    return (node.op->id == id_of<ops::quantize_linear> &&
            request<ops::quantize_linear>{node}[attr<"block_size">] != 0) ||
           (node.op->id == id_of<ops::dequantize_linear> &&
            request<ops::dequantize_linear>{node}[attr<"block_size">] != 0);
  }

  [[gnu::noinline]] static step step_of(const node_request& node) {
    if (has_blocked_scales(node)) return {};
    if (const auto found =
            ops::detail::step_of({node.op->id, node.attributes, input_types(node), node.outputs[0].type}))
      return {vector_step(found->code), found->operands};
    step scalar{scalar_step_of(node), {}};
    for (std::size_t i = 0; i < scalar.operands.size(); ++i) {
      if (node.input(i)) scalar.operands[i].value = to_int(i);
    }
    return scalar;
  }

  bool has_limits_;
  std::optional<std::int64_t> scale_axis_;
};

/// The conversions that are no step.
struct convert_kernel {
  using op = ops::cast;
  static constexpr std::string_view name = "convert";

  static bool accepts(request<op> node) {
    return types::all.contains(node.input(0).type) && types::all.contains(node.outputs[0].type);
  }
  explicit convert_kernel(request<op> /*node*/) {}

  static std::size_t prepare(const kernel_call& call) { return call.output().size(); }

  static void run(std::size_t count, const kernel_call& call) {
    constexpr std::size_t piece = 1024;
    const tensor_view x = call.input(0);
    const mutable_view y = call.output();
    for_each_range(*call.pool, simd::detail::piece_count(count, piece), 4 * piece * sizeof(float),
                   [&](std::size_t begin, std::size_t end) {
                     const std::size_t first = begin * piece;
                     graft::detail::convert_elements(x.type, x.data + byte_size(x.type, first), y.type,
                                                     y.data + byte_size(y.type, first),
                                                     std::min(count, end * piece) - first);
                   });
  }
};

/// One kernel under the name of each operator, and then the others.
template <class... Ops>
inline constexpr auto elementwise_table = [] {
  using graft::detail::describe_kernel;
  const auto lone = [](std::uint64_t op) {
    kernel_descriptor described = describe_kernel<lone_step_kernel>();
    described.op_id = op;
    return described;
  };
  return std::array{lone(id_of<Ops>)..., describe_kernel<cluster_kernel>(),
                    describe_kernel<convert_kernel>()};
}();

template <class = void>
kernel_set elementwise_kernels() {
  return elementwise_table<
      ops::add, ops::sum, ops::sub, ops::mul, ops::div, ops::pow, ops::min, ops::max, ops::neg, ops::abs,
      ops::reciprocal, ops::sqrt, ops::exp, ops::log, ops::erf, ops::tanh, ops::floor, ops::ceil, ops::round,
      ops::relu, ops::prelu, ops::leaky_relu, ops::clip, ops::sigmoid, ops::hard_sigmoid, ops::hard_swish,
      ops::gelu, ops::sin, ops::cos, ops::atan, ops::softplus, ops::mish, ops::elu, ops::is_not_a_number,
      ops::equal, ops::less, ops::less_or_equal, ops::greater, ops::greater_or_equal, ops::logical_and,
      ops::logical_or, ops::logical_xor, ops::logical_not, ops::where, ops::cast, ops::quantize_linear,
      ops::dequantize_linear>;
}

}  // namespace graft::cpu::detail
