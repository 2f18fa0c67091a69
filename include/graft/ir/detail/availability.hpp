#pragma once

#include <graft/ir/graph.hpp>

#include <string>

namespace graft::ir {

/// What keeps a node from existing at an opset of the standard domain, by its signature; empty if nothing
/// does.
inline std::string why_unavailable_at(const node& n, int opset) {
  const op_descriptor& op = n.op();
  if (!op.domain.empty() || op.is(trait::foreign)) return {};
  if (op.since > opset) return text(op.name, " needs opset ", op.since);

  const auto why_port_unavailable = [&](const port& p, const value* v) -> std::string {
    if (v == nullptr)
      return p.first_optional_opset > opset
                 ? text("leaving out '", p.name, "' needs opset ", p.first_optional_opset)
                 : "";
    if (p.first_opset > opset) return text('\'', p.name, "' needs opset ", p.first_opset);
    if (p.first_input_opset > opset)
      return v->constant() ? "" : text("a computed '", p.name, "' needs opset ", p.first_input_opset);
    if (!(op.types_of(p) - op.types_of(p, opset)).contains(v->info.type)) return {};
    const bool too_new = op.types_of(p, newest_opset).contains(v->info.type);
    return text('\'', p.name, "' of type ", v->info.type, too_new ? " needs a later" : " needs an earlier",
                " opset than ", opset);
  };
  for (std::size_t i = 0; (i < n.inputs().size() || i < op.inputs.size()) && op.input_port(i) != nullptr;
       ++i) {
    if (std::string found = why_port_unavailable(*op.input_port(i), n.input(i)); !found.empty()) return found;
  }
  for (std::size_t i = 0; i < n.output_count() && op.output_port(i) != nullptr; ++i) {
    if (i > 0 && n.output(i).uses().empty()) continue;
    if (std::string found = why_port_unavailable(*op.output_port(i), &n.output(i)); !found.empty())
      return found;
  }
  for (std::size_t i = 0; i < op.attributes.size(); ++i) {
    const attribute_spec& spec = op.attributes[i];
    if (spec.since > opset && !spec.is_default(n.attributes[i]))
      return text("the attribute '", spec.name, "' needs opset ", spec.since);
  }
  return {};
}

}  // namespace graft::ir
