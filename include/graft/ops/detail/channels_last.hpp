#pragma once

#include <graft/ops/detail/copying.hpp>
#include <graft/ops/detail/shape_checks.hpp>

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

// Images as [N, spatial..., C]. Shape functions and reference kernels are written for [N, C, spatial...]
// alone, and these adapters show them input 0 and output 0 that way.
namespace graft::ops::detail {

inline constexpr auto channels_last_attribute = attribute<bool>("channels_last", false).since(internal_opset);

/// Reorders a shape, or any list with an entry for each axis.
template <class List>
List to_channels_last(List list) {
  std::rotate(list.begin() + 1, list.begin() + 2, list.end());
  return list;
}

template <class List>
List to_channels_first(List list) {
  std::rotate(list.begin() + 1, list.end() - 1, list.end());
  return list;
}

[[gnu::noinline]] inline void infer_in_layout(const node_inference& op, bool channels_last,
                                              function_ref<void(const node_inference&)> infer) {
  if (!channels_last) return infer(op);
  require(op.output_count() == 1, "only the first output exists with channels_last");
  const value_info image{op.input(0).type, to_channels_first(shape_of_least_rank(op, 0, 3))};
  std::vector<const value_info*> inputs{&image};
  for (std::size_t i = 1; i < op.input_count(); ++i)
    inputs.push_back(op.has_input(i) ? &op.input(i) : nullptr);
  std::vector<value_info> outputs(2, op.output());  // MaxPool shapes its indices, wanted or not.
  infer({op.attributes(), inputs, outputs, 1, graft::detail::no_bodies});
  op.output() = outputs[0];
  if (outputs[0].shape) op.output().shape = to_channels_last(*outputs[0].shape);
}

/// Writes `x`, whose elements are whole bytes, with its axes in this order.
[[gnu::noinline]] inline void write_permuted(const tensor& x, const ints& order, std::span<std::byte> out) {
  const strided_view view = permuted_view(x.shape(), order);
  const std::size_t size = element_size(x);
  for_each_row(view.shape, {view.strides}, [&](const row& r) {
    copy_blocks(out.data() + r.first * size, x.bytes().data() + to_size(r.offsets[0]) * size, size, r.size,
                r.steps[0]);
  });
}

[[gnu::noinline]] inline void compute_in_layout(const node_call& op, bool channels_last,
                                                function_ref<void(const node_call&)> compute) {
  if (!channels_last) return compute(op);
  const ints axes = first_integers(op.input(0).rank());
  const tensor_buffer image{op.input(0).type(), to_channels_first(op.shape(0))};
  write_permuted(op.input(0), to_channels_first(axes), image.bytes());
  std::vector<tensor> inputs{image.share()};
  for (std::size_t i = 1; i < op.input_count(); ++i) inputs.push_back(op.input_or_none(i));

  graft::detail::call_frame frame{op.attributes(), inputs, 1, &op.host(), allocate_bytes};
  frame.inferred = {{op.output_type(), to_symbolic(to_channels_first(op.output_shape()))}};
  frame.outputs.resize(1);
  compute(node_call{frame});
  write_permuted(frame.outputs[0], to_channels_last(axes), op.write_as(0, frame.outputs[0].type()));
}

/// Runs a shape function that expects the channels first, whatever the node's layout.
template <class Op, class Infer>
void with_channels_first(inference<Op> op, const Infer& infer) {
  infer_in_layout(op, op[attr<"channels_last">],
                  [&](const node_inference& first) { infer(inference<Op>{first}); });
}

/// Likewise a kernel.
template <class Op, class Compute>
void with_channels_first(call<Op> op, const Compute& compute) {
  compute_in_layout(op, op[attr<"channels_last">], [&](const node_call& first) { compute(call<Op>{first}); });
}

}  // namespace graft::ops::detail
