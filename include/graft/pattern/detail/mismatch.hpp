#pragma once

#include <graft/ir/graph.hpp>
#include <graft/pattern/detail/outline.hpp>
#include <graft/pattern/print.hpp>

#include <string>

namespace graft::pattern::detail {

inline std::string operators_of(const outline& form) {
  if (form.kind == term_kind::operation)
    return form.op_id != 0 ? std::string{form.op->name} : "an operator with that trait";
  std::string names;
  for (const outline* one : form.children) names += text(names.empty() ? "" : " or ", operators_of(*one));
  return names;
}

inline std::string subject_of(const ir::value* v) {
  if (v == nullptr) return "an omitted input";
  if (!v->name.empty()) return text('\'', v->name, '\'');
  return v->producer() != nullptr ? text("the result of ", *v->producer()) : "a constant";
}

/// Why `v` is not what a term wants. Matchers only note the two, so the cause is worked out here, on request.
inline std::string describe_mismatch(const outline& term, const ir::value* v) {
  const std::string subject = subject_of(v);
  const ir::node* maker = v != nullptr ? v->producer() : nullptr;
  switch (term.kind) {
    case term_kind::operation:
    case term_kind::node:
      if (maker == nullptr || !term.takes(maker->op()))
        return text(subject, " does not come from ", operators_of(term));
      if (term.kind == term_kind::operation && !term.has_run() &&
          maker->inputs().size() > term.operand_count())
        return text(subject_of(maker->inputs().back()), " is an operand too many");
      return text(subject, " is another output than the pattern has, or is made outside this subgraph");
    case term_kind::setting:
      return text(subject, " is made with another '", term.name, "' than the pattern has");
    case term_kind::other_attributes:
      return text(subject, " is made with other attributes than its counterpart");
    case term_kind::named:
      return text(subject, " is made by another operator, or with other attributes, than the ",
                  term.child(0).name, " found elsewhere in the pattern");
    case term_kind::of_type:
    case term_kind::of_shape: return text(subject, " is ", v->info, ", where the pattern has ", spell(term));
    case term_kind::none: return text(subject, " is there, where the pattern has none");
    case term_kind::outputs: return text(subject, " has no sibling that fits");
    case term_kind::chain: return text(subject, " starts no chain of ", term.child(0).name, " that fits");
    case term_kind::each: return text(subject, " does not have as many operands as the pattern's lists");
    case term_kind::optional:
      return text(subject, " is not the ",
                  term.child().kind == term_kind::named ? term.child().child(0).name : term.child().name,
                  " found elsewhere in the pattern");
    default: break;
  }
  if (!term.is_capture())
    return text(subject, v != nullptr && v->constant() ? " is not " + spell(term) : " is not a constant");
  if (v == nullptr) return text(subject, " cannot be ", term.name, " unless that is optional");
  if (term.is_constant() && !v->constant())
    return text(subject, " is not constant, as ", term.name, " has to be");
  return text(subject, " is not the ", term.name,
              " found elsewhere in the pattern, or that is omitted elsewhere");
}

}  // namespace graft::pattern::detail
