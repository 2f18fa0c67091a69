#pragma once

#include <graft/legalize.hpp>
#include <graft/lower/detail/lowering_rules.hpp>
#include <graft/onnx/contrib.hpp>
#include <graft/onnx/opset.hpp>

#include <algorithm>
#include <string>
#include <unordered_map>

namespace graft {
namespace lower::detail {

/// A line for each node that is not supported, with what its lowerings had against it.
inline std::string describe_leftovers(const ir::graph& g, const node_filter& must_go,
                                      const std::unordered_map<const ir::node*, std::string>& misses) {
  std::string lines;
  for (const ir::node& n : g.nodes()) {
    if (must_go(n)) {
      const auto missed = misses.find(&n);
      lines += text("\n  ", n, ": ",
                    missed != misses.end() ? missed->second : "no lowering starts at this operator");
    }
    for (std::size_t i = 0; !n.op().is(trait::function_call) && i < n.bodies().size(); ++i)
      lines += describe_leftovers(*n.bodies()[i], must_go, misses);
  }
  return lines;
}

}  // namespace lower::detail

template <class>
rewrite_report legalize(model& m, const node_filter& supported, const pattern::rule_table& lowerings,
                        const rewrite_options& options) {
  require(static_cast<bool>(supported), "legalize needs a filter that says which nodes are supported");
  const pattern::detail::rule_plan plan{
      .own = {lowerings}, .built_in = {lower::legalizing_rules()}, .must_go = [&](const ir::node& n) {
        return !n.op().is(trait::sealed) && (n.output_count() == 0 || !n.output().constant()) &&
               !supported(n);
      }};

  std::unordered_map<const ir::node*, std::string> misses;
  int useful_opset = 0;
  rewrite_options required = options;
  required.growth_limit = SIZE_MAX / 2;
  required.on_miss = [&](const rule_miss& miss) {
    const auto missed = std::ranges::find(lowerings.rules, miss.rule, &pattern::rule_info::name);
    if (missed == lowerings.rules.end() || !plan.must_go(*miss.at)) return;
    if (options.on_miss) options.on_miss(miss);
    std::string& reasons = misses[miss.at];
    reasons += text(reasons.empty() ? "" : "; ", miss.rule, " did not fire, as ", miss.reason);
    useful_opset = std::max(useful_opset, miss.needed_opset);
  };

  for (int opset = m.opset;; opset = useful_opset) {
    model lowered = m;
    raise_opset(lowered, opset);
    inline_contrib(lowered, supported);
    misses.clear();
    rewrite_report report = pattern::detail::drive(lowered, plan, required);
    const std::string left = lower::detail::describe_leftovers(lowered.graph(), plan.must_go, misses);
    if (left.empty()) {
      m = std::move(lowered);
      return report;
    }
    if (useful_opset <= opset) throw error{"legalizing", {}, "these nodes are not supported:" + left};
  }
}

}  // namespace graft
