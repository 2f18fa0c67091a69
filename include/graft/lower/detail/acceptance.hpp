#pragma once

#include <graft/lower/accepted_by.hpp>

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

namespace graft {
namespace lower::detail {

/// Whether a value depends on constants alone. It looks only a few nodes back, which finds a quantized
/// weight.
inline bool is_invariant(const ir::value* v, int depth = 3) {
  if (v == nullptr || v->constant()) return true;
  const ir::node* maker = v->producer();
  return depth > 0 && maker != nullptr && maker->op().is(trait::pure) && maker->bodies().empty() &&
         std::ranges::all_of(maker->inputs(), [&](const ir::value* u) { return is_invariant(u, depth - 1); });
}

inline operand as_operand(const ir::value* v) {
  return v != nullptr ? operand{v->info.type, v->info.rank(), is_invariant(v), v->constant()} : operand{};
}

inline bool is_accepted(const ir::node& n, const device& by) {
  const auto is_for_node = [&](const kernel_descriptor& kernel) { return kernel.op_id == n.op().id; };
  if (!n.bodies().empty() ||
      std::ranges::none_of(by.sets, [&](kernel_set set) { return std::ranges::any_of(set, is_for_node); }))
    return false;
  std::vector<operand> inputs;
  std::vector<operand> outputs;
  for (const ir::value* v : n.inputs()) {
    if (!inputs.emplace_back(as_operand(v)) && v != nullptr) return false;  // It would pass for omitted.
  }
  for (std::size_t i = 0; i < n.output_count(); ++i) outputs.push_back(as_operand(&n.output(i)));
  return by.find({&n.op(), n.attributes, inputs, outputs}) != nullptr;
}

}  // namespace lower::detail

template <class>
node_filter accepted_by(std::vector<device> devices) {
  if (devices.empty()) return {};
  return [devices = std::move(devices)](const ir::node& n) {
    return std::ranges::any_of(devices, [&](const device& d) { return lower::detail::is_accepted(n, d); });
  };
}

}  // namespace graft
