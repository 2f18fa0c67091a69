#pragma once

#include <graft/ops/invoke.hpp>
#include <graft/runtime/detail/linked_program.hpp>
#include <graft/runtime/view.hpp>

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

namespace graft::detail {

/// Shape inference over a loaded program. It computes the short values, which are all that shapes come from.
class shape_forecast {
 public:
  explicit shape_forecast(const linked_program& linked)
      : listing_{linked.listing.get()}, known_(listing_->values.size()) {
    for (std::size_t id = 0; id < known_.size(); ++id) {
      const invariant_value& fixed = linked.invariants[id];
      if (linked.origins[id].is_invariant())
        known_[id] = {fixed.type, to_symbolic(fixed.shape), std::nullopt, fixed.elements};
    }
  }

  /// The elements of an input count if there are any, and few.
  std::vector<value_info> results_for(std::span<const tensor_view> inputs) {
    std::vector<value_info> arguments;
    for (const tensor_view& input : inputs) {
      value_info& known = arguments.emplace_back(value_info{input.type, to_symbolic(input.shape)});
      if (input.data != nullptr && is_short(known))
        known.constant = {input.type, {input.shape.begin(), input.shape.end()}, {nullptr, input.bytes()}};
    }
    return results_of(listing_->main, arguments);
  }

 private:
  static bool is_short(const value_info& v) {
    const std::optional<extents> shape = v.fixed_shape();
    return shape && element_count(*shape) <= value_info::longest_followed;
  }

  std::vector<value_info> results_of(const code::function& f, std::span<const value_info> arguments) {
    for (std::size_t i = 0; i < f.parameters.size(); ++i)
      known_[f.parameters[i]] = i < arguments.size() ? arguments[i] : value_info{};
    for (std::size_t index = 0; index < f.steps.size(); ++index) {
      const code::step& s = f.steps[index];
      std::vector<value_info> results;
      try {
        at_step(s, index, [&] { results = outputs_of(s); });
      } catch (const error&) {
        if (&f == &listing_->main) throw;  // A body may never run.
      }
      results.resize(s.outputs.size());
      for (std::size_t i = 0; i < results.size(); ++i) known_[s.outputs[i]] = std::move(results[i]);
    }
    std::vector<value_info> results;
    results.reserve(f.results.size());
    for (const code::value_id id : f.results) results.push_back(known_[id]);
    return results;
  }

  std::vector<value_info> outputs_of(const code::step& s) {
    std::vector<const value_info*> inputs;
    inputs.reserve(s.inputs.size());
    for (const code::value_id id : s.inputs) inputs.push_back(id != code::no_value ? &known_[id] : nullptr);
    const auto infer_body = [&](body which, std::span<const value_info> given) {
      require(which.index < s.bodies.size(), "the subgraph is missing");
      return results_of(listing_->bodies[s.bodies[which.index]], given);
    };
    std::vector<value_info> results =
        infer_outputs(*s.op, s.attributes, inputs, s.outputs.size(), infer_body);
    results.resize(s.outputs.size());
    if (!s.op->is(trait::pure) || !s.bodies.empty() || !std::ranges::all_of(results, is_short))
      return results;

    std::vector<tensor> operands;
    for (const value_info* input : inputs) {
      operands.push_back(input != nullptr ? elements_of(*input) : tensor{});
      if (input != nullptr && !operands.back()) return results;
    }
    lone_host host{thread_pool::serial()};
    const std::vector<tensor> computed = invoke(*s.op, s.attributes, operands, results.size(), host);
    for (std::size_t i = 0; i < results.size(); ++i) results[i] = value_info::of(computed[i]);
    return results;
  }

  /// Empty unless all are known.
  static tensor elements_of(const value_info& v) {
    if (v.constant) return v.constant;
    const std::optional<ints> numbers = v.integers();
    const std::optional<extents> shape = v.fixed_shape();
    return numbers && shape ? tensor::of(*shape, *numbers).converted(v.type) : tensor{};
  }

  const code::listing* listing_;
  std::vector<value_info> known_;  ///< By value.
};

}  // namespace graft::detail
