#pragma once

#include <graft/ir/infer.hpp>
#include <graft/ir/model.hpp>
#include <graft/measure/detail/operator_names.hpp>

#include <algorithm>
#include <vector>

namespace graft::detail {

/// Whether integers are rounded floats, such as pixels or codes, of which a near miss is nearly right.
inline bool is_quantity(const ir::value* v) {
  for (; v != nullptr && v->producer() != nullptr && is_integer(v->info.type); v = v->producer()->input(0)) {
    const ir::node& maker = *v->producer();
    if (is_one_of(maker, {"QuantizeLinear", "QLinearConv", "QLinearMatMul", "ConvInteger", "MatMulInteger"}))
      return true;
    if (!maker.op().is(trait::injective)) return false;
    if (is_one_of(maker, {"Cast", "CastLike"}) && is_float(maker.input(0)->info.type)) return true;
  }
  return false;
}

/// For each output, or for none if all are floats: whether it is such a quantity. Other integers are labels.
inline std::vector<bool> quantity_outputs(const model& original) {
  const auto may_be_integers = [](const ir::output_port& port) { return !is_float(port.declared.type); };
  if (std::ranges::none_of(original.graph().output_ports(), may_be_integers)) return {};
  model m = original;
  ir::infer_shapes(m.graph());
  std::vector<bool> found;
  for (const ir::value* output : m.graph().outputs()) found.push_back(is_quantity(output));
  return found;
}

}  // namespace graft::detail
