#pragma once

#include <graft/ir/graph.hpp>
#include <graft/measure/detail/operator_names.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

// A step turns the last bit of a float into a whole unit: Floor, a Cast to integers, a comparison. Models
// count on 180 * 416 / 640 being 117 there, so what matters is where an exact number can reach one.
namespace graft::detail {

/// Whether the node is a step in this operand, should that be a float. Types must have been inferred.
inline bool is_step(const ir::node& n, std::size_t operand) {
  if (is_one_of(n, {"Floor", "Ceil", "Round", "Sign", "Mod", "Range", "NonZero", "Unique"})) return true;
  if (is_one_of(n, {"Resize"})) return operand > 0;
  if (is_one_of(n, {"OneHot"})) return operand < 2;
  if (!n.op().is(trait::elementwise) || n.output_count() == 0) return false;
  return !is_float(n.output().info.type) && n.output().info.type != element_type::unknown;
}

/// Whether it is a trained weight, as opposed to a table of round numbers or a few coefficients.
inline bool is_trained(const ir::value* v) {
  constexpr std::size_t sample = 64;
  if (v != nullptr && v->producer() != nullptr && is_one_of(*v->producer(), {"DequantizeLinear"}))
    return v->producer()->input(0)->constant().size() > sample;
  if (v == nullptr || !is_float(v->info.type) || v->constant().size() <= sample) return false;
  const tensor& all = v->constant();
  const tensor first{all.type(), {to_int(sample)}, all.storage().slice(0, byte_size(all.type(), sample))};
  return std::ranges::any_of(first.values<double>(), [](double x) { return x * 256 != std::floor(x * 256); });
}

/// Whether its results differ in the last bit from one runtime to the next, so that no model can count on it.
inline bool is_inexact(const ir::node& n) {
  return is_one_of(n,
                   {"Attention", "Cos", "Erf", "Gelu", "GroupNormalization", "GRU", "InstanceNormalization",
                    "LayerNormalization", "LogSoftmax", "LSTM", "Mish", "RMSNormalization", "RNN", "Sigmoid",
                    "Sin", "Softmax", "Softplus", "Swish", "Tanh"}) ||
         (!n.op().is(trait::injective) && std::ranges::any_of(n.inputs(), is_trained));
}

/// For each value, a step that it reaches through operators that can keep an exact number exact.
class step_reach {
 public:
  /// Types must have been inferred.
  explicit step_reach(const ir::graph& main) { trace(main, nullptr); }

  /// The operator of the step, or null.
  [[nodiscard]] const op_descriptor* of(const ir::value& v) const {
    return v.id() < steps_.size() ? steps_[v.id()] : nullptr;
  }

  /// For a value that takes over readers.
  void mark(const ir::value* v, const op_descriptor* step) {
    if (v == nullptr || step == nullptr) return;
    if (!is_float(v->info.type) && v->info.type != element_type::unknown) return;
    if (steps_.size() <= v->id()) steps_.resize(v->owner().value_id_limit());
    steps_[v->id()] = step;
  }

  /// Marks the operands of a node whose readers have all been traced.
  void trace(const ir::node& n) {
    const op_descriptor* later = nullptr;
    for (std::size_t i = 0; i < n.output_count() && later == nullptr; ++i) later = of(n.output(i));
    if (later != nullptr && is_inexact(n)) later = nullptr;
    for (const auto& inner : n.bodies()) {
      trace(*inner, later);
      if (later != nullptr) continue;
      // What a loop carries comes back as an input.
      for (const ir::value* input : inner->inputs()) later = later != nullptr ? later : of(*input);
      if (later != nullptr) trace(*inner, later);
    }
    for (std::size_t i = 0; i < n.inputs().size(); ++i) mark(n.input(i), is_step(n, i) ? &n.op() : later);
  }

 private:
  void trace(const ir::graph& g, const op_descriptor* after_outputs) {
    for (const ir::value* output : g.outputs()) mark(output, after_outputs);
    for (auto n = g.nodes().rbegin(); n != g.nodes().rend(); ++n) trace(*n);
  }

  std::vector<const op_descriptor*> steps_;  ///< By value id.
};

}  // namespace graft::detail
