#pragma once

#include <graft/ops/control_flow.hpp>
#include <graft/rules/detail/common.hpp>

#include <vector>

namespace graft::catalogue {
namespace detail {

inline std::vector<ir::value *> taken_branch(rewriter& builder, const ir::node& choice) {
  const std::optional<ints> condition = choice.input(0)->info.integers();
  if (!condition || condition->size() != 1) return {};
  const body taken = condition->front() != 0 ? choice.attribute<ops::if_else, "then_branch">()
                                             : choice.attribute<ops::if_else, "else_branch">();
  return builder.inline_body(choice.subgraph(taken), {});
}

inline constexpr auto choice = node_of<ops::if_else, "choice">;
inline constexpr auto inline_constant_if = rule<"inline_constant_if">(choice, apply<taken_branch>(choice));

inline std::vector<ir::value *> function_body(rewriter& builder, const ir::node& call) {
  if (!call.op().is(trait::function_call)) return {};
  std::vector<ir::value *> results = builder.inline_body(*call.bodies().back(), call.inputs());
  if (results.size() > call.output_count()) results.resize(call.output_count());
  return results;
}

/// ONNX Runtime has a kernel for each of its own operators, and may not fuse the parts again.
inline std::vector<ir::value *> unsealed_body(rewriter& builder, const ir::node& call) {
  const bool stays = call.op().is(trait::sealed) || call.op().is(trait::contrib);
  return stays ? std::vector<ir::value *>{} : function_body(builder, call);
}

/// Other rules, and quantization, see into a local function only once it is inlined.
inline constexpr auto inline_functions = rule<"inline_functions">(n, apply<unsealed_body>(n));

inline constexpr auto control_flow_rules = rules(inline_constant_if, inline_functions);

}  // namespace detail

using detail::control_flow_rules;

}  // namespace graft::catalogue
