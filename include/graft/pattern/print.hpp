#pragma once

#include <graft/pattern/rule.hpp>

#include <string>
#include <string_view>

namespace graft::pattern {
namespace detail {

inline std::string_view infix_symbol(const outline& form) {
  if (form.kind != term_kind::operation || !form.op->domain.empty() || form.children.size() != 2) return {};
  const std::string_view name = form.op->name;
  return name == "Add" ? " + " : name == "Sub" ? " - " : name == "Mul" ? " * " : name == "Div" ? " / " : "";
}

inline std::string spell(const outline& form, bool nested = false) {
  const auto with_children = [&](std::string_view head) {
    std::string out = text(head, '(');
    for (const outline* child : form.children) out += text(out.back() == '(' ? "" : ", ", spell(*child));
    return out + ')';
  };
  const auto enclosed = [&](const std::string& inner) { return nested ? text('(', inner, ')') : inner; };
  switch (form.kind) {
    case term_kind::values:
    case term_kind::other_attributes: return text(form.name, "...");
    case term_kind::node: return text(form.name, ": ", form.op != nullptr ? form.op->name : "any node");
    case term_kind::number: return text(static_cast<float>(form.number));
    case term_kind::rough_number: return text('~', static_cast<float>(form.number));
    case term_kind::list:
    case term_kind::shaped: return text(form.list);
    case term_kind::word: return text('"', form.name, '"');
    case term_kind::setting: return text(form.name, '=', spell(form.child()));
    case term_kind::output: return text(spell(form.child(), true), '.', form.index);
    case term_kind::outputs: return with_children("");
    case term_kind::named: return enclosed(text(form.child(0).name, " = ", spell(form.child(1))));
    case term_kind::either: return with_children("either");
    case term_kind::maybe: return with_children("maybe");
    case term_kind::optional: return with_children("optional");
    case term_kind::shared: return with_children("shared");
    case term_kind::function: return with_children(form.name);
    case term_kind::operation:
      if (infix_symbol(form).empty()) return with_children(form.op->name);
      return enclosed(text(spell(form.child(0), true), infix_symbol(form), spell(form.child(1), true)));
    default: return std::string{form.name};
  }
}

}  // namespace detail

/// A rule's name and flags, and under them the rule as algebra.
inline std::string to_string(const rule_info& rule) {
  std::string out = text(rule.name, rule.approximate ? " [approximate]" : "", rule.opt_in ? " [opt-in]" : "",
                         rule.last ? " [last]" : "");
  if (rule.whole_graph) return out + "\n     a sweep over each graph";
  out += text("\n     ", spell(*rule.pattern), "\n  -> ", spell(*rule.replacement));
  for (const detail::outline* guard : rule.guards) out += text("\n  if ", spell(*guard));
  return rule.assumption.empty() ? out : text(out, "\n  assuming that ", rule.assumption);
}

}  // namespace graft::pattern
