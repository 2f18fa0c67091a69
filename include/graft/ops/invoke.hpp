#pragma once

#include <graft/core/thread_pool.hpp>
#include <graft/ops/descriptor.hpp>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <utility>
#include <vector>

namespace graft {
namespace detail {

inline bool has_body(const op_descriptor& op) {
  for (const attribute_spec& spec : op.attributes) {
    if (spec.kind == attribute_kind::body) return true;
  }
  return false;
}

/// The host of a lone operator, which has no subgraphs and no run to take a seed from.
class lone_host final : public kernel_host {
 public:
  explicit lone_host(thread_pool& workers) : pool_{&workers} {}
  thread_pool& pool() override { return *pool_; }
  std::uint64_t draw_seed(std::uint64_t key) override { return key; }
  std::vector<tensor> run_body(body /*which*/, std::vector<tensor> /*inputs*/) override {
    fail("a subgraph needs a model");
  }
  std::vector<value_info> body_outputs(body /*which*/) override { fail("a subgraph needs a model"); }

 private:
  thread_pool* pool_;
};

}  // namespace detail

/// Checks the inputs (null where omitted) against the signature, and runs the shape function.
/// The result has at least `output_count` entries.
template <class = void>
std::vector<value_info> infer_outputs(const op_descriptor& op, std::span<const attribute_value> attributes,
                                      std::span<const value_info* const> inputs, std::size_t output_count,
                                      node_inference::body_inference infer_body);

/// Runs an operator's reference kernel on tensors (empty where omitted).
template <class = void>
std::vector<tensor> invoke(const op_descriptor& op, std::span<const attribute_value> attributes,
                           std::span<const tensor> inputs, std::size_t output_count, kernel_host& host,
                           byte_allocator allocate = allocate_bytes);

/// The first output of `Op` on `inputs`: `evaluate<ops::transpose>({x}, attr<"perm"> = ints{1, 0})`.
template <class Op, class... Bindings>
tensor evaluate(thread_pool& pool, std::initializer_list<tensor> inputs, Bindings... attributes) {
  detail::lone_host host{pool};
  return invoke<>(descriptor_of<Op>(), make_attributes<Op>(std::move(attributes)...),
                  {inputs.begin(), inputs.size()}, 1, host)[0];
}

/// The same on the calling thread alone.
template <class Op, class... Bindings>
tensor evaluate(std::initializer_list<tensor> inputs, Bindings... attributes) {
  return evaluate<Op>(thread_pool::serial(), inputs, std::move(attributes)...);
}

/// In the kernel of an operator from `define_like`: the first output of the operator that it took over.
template <class Op>
tensor evaluate_base(call<Op> op) {
  const op_descriptor& base = descriptor_of<detail::base_of<Op>>();
  std::vector<tensor> inputs;
  while (inputs.size() < op.input_count() && base.input_port(inputs.size()) != nullptr)
    inputs.push_back(op.input_or_none(inputs.size()));
  return invoke<>(base, op.attributes().first(base.attributes.size()), inputs, 1, op.host())[0];
}

}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/ops/detail/invocation.hpp>
#endif
