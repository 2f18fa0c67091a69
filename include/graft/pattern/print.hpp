#pragma once

#include <graft/pattern/rule_info.hpp>

#include <string>
#include <string_view>

namespace graft::pattern {
namespace detail {

inline std::string_view infix_symbol(const outline& form) {
  if (form.kind != term_kind::operation || form.op_id == 0 || !form.op->domain.empty() ||
      form.children.size() != 2)
    return {};
  const std::string_view name = form.op->name;
  return name == "Add" ? " + " : name == "Sub" ? " - " : name == "Mul" ? " * " : name == "Div" ? " / " : "";
}

/// Constraints are shown where they apply, in the pattern.
inline std::string spell(const outline& form, bool nested = false, bool is_pattern = true) {
  const auto list_of = [&](const outline& parent, std::string_view separator = ", ") {
    std::string out;
    for (const outline* child : parent.children)
      out += text(out.empty() ? "" : separator, spell(*child, false, is_pattern));
    return out;
  };
  const auto with_children = [&](std::string_view head) { return text(head, '(', list_of(form), ')'); };
  const auto inner = [&](std::size_t i) { return spell(form.child(i), true, is_pattern); };
  const auto enclosed = [&](const std::string& inside) { return nested ? text('(', inside, ')') : inside; };
  const auto declared = [&](const outline& capture) {
    if (!is_pattern || capture.children.empty()) return text(capture.name, capture.is_list() ? "..." : "");
    if (capture.kind != term_kind::node)
      return text(capture.name, capture.is_list() ? "..." : "", ": ", list_of(capture, " "));
    std::string operators;
    for (const outline* one : capture.children)
      operators += text(operators.empty() ? "" : "|", one->op_id != 0              ? one->op->name
                                                      : one->traits == trait::none ? "any node"
                                                                                   : "by trait");
    return text(capture.name, ": ", operators);
  };
  if (form.kind == term_kind::other_attributes) return text(form.name, "...");
  if (form.is_capture())
    return is_pattern && !form.children.empty() ? enclosed(declared(form)) : declared(form);
  switch (form.kind) {
    case term_kind::number: return text(static_cast<float>(form.number));
    case term_kind::rough_number: return text('~', static_cast<float>(form.number));
    case term_kind::list:
    case term_kind::shaped: return text(form.list);
    case term_kind::word: return text('"', form.name, '"');
    case term_kind::none: return "none";
    case term_kind::of_type: return form.types.size() == 1 ? text(form.types) : text('{', form.types, '}');
    case term_kind::of_shape: return text('[', list_of(form), ']');
    case term_kind::any_extent: return "?";
    case term_kind::any_axes: return "...";
    case term_kind::setting:
    case term_kind::port: return text(form.name, '=', list_of(form));
    case term_kind::output: return text(inner(0), '.', form.index);
    case term_kind::outputs: return with_children("");
    case term_kind::named:
      if (form.child(0).kind == term_kind::node && form.child(1).kind == term_kind::either)
        return text(inner(0), '(', list_of(form.child(1).child(0)), ')');
      return enclosed(text(declared(form.child(0)), " = ", spell(form.child(1), false, is_pattern)));
    case term_kind::either: return with_children("either");
    case term_kind::maybe: return with_children("maybe");
    case term_kind::optional: return with_children("optional");
    case term_kind::shared: return with_children("shared");
    case term_kind::each: return with_children("each");
    case term_kind::chain: return with_children("through");
    case term_kind::name_of: return with_children("name_of");
    case term_kind::amend:
      return with_children(form.op_id != 0 ? text("amend<", form.op->name, '>') : "amend");
    case term_kind::operation:
      if (infix_symbol(form).empty()) return with_children(form.op_id != 0 ? form.op->name : "");
      return enclosed(text(inner(0), infix_symbol(form), inner(1)));
    default: return with_children(form.name);
  }
}

}  // namespace detail

/// A rule's name and flags, and under them the rule as algebra.
inline std::string to_string(const rule_info& rule) {
  std::string out = text(rule.name, rule.approximate ? " [approximate]" : "", rule.opt_in ? " [opt-in]" : "",
                         rule.last ? " [last]" : "");
  if (rule.whole_graph) return out + "\n     a sweep over each graph";
  out += text("\n     ", spell(*rule.pattern), "\n  -> ", spell(*rule.replacement, false, false));
  for (const detail::outline* guard : rule.guards) out += text("\n  if ", spell(*guard, false, false));
  if (rule.finite_inputs) out += "\n  for finite inputs";
  if (rule.tolerance > 0) out += text("\n  within ", static_cast<float>(rule.tolerance));
  return rule.assumption.empty() ? out : text(out, "\n  assuming that ", rule.assumption);
}

}  // namespace graft::pattern
