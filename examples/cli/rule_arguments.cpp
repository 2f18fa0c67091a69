#include "rule_arguments.hpp"

#include <graft/core/spelling.hpp>
#include <graft/rules/catalogue.hpp>

#include <algorithm>
#include <limits>

namespace graft::cli {

void rule_arguments::declare(const option_list& options) {
  options.repeated("--enable", "RULE", chosen_.enable, "Switch an opt-in rule on ('graft rules' lists them)");
  options.repeated("--disable", "RULE", chosen_.disable, "Switch a rule off");
  options.flag("--exact", chosen_.exact_only, "Leave out the rules that may round differently");
  options.count("--growth-limit", 0, std::numeric_limits<std::int64_t>::max(), chosen_.growth_limit,
                "The most bytes of constants that one rewrite may add (default: 16384)");
  options.repeated("--explain", "RULE", explained_,
                   "Say why a rule did not fire at each node where it might have");
}

rewrite_options rule_arguments::open(const context& shared) const {
  const auto rules = catalogue::table().rules;
  for (const auto* names : {&chosen_.enable, &chosen_.disable, &explained_}) {
    for (const std::string& name : *names) {
      if (std::none_of(rules.begin(), rules.end(),
                       [&](const pattern::rule_info* rule) { return rule->name == name; })) {
        throw usage_error{text("no rule is named '", name, '\'',
                               did_you_mean(name, rules, &pattern::rule_info::name),
                               "; 'graft rules' lists them")};
      }
    }
  }
  rewrite_options options = chosen_;
  options.pool = &shared.pool;
  if (explained_.empty()) return options;
  options.on_miss = [this, &shared](const rule_miss& miss) {
    if (std::find(explained_.begin(), explained_.end(), miss.rule) == explained_.end()) return;
    emit(shared.diagnostics, {severity::note, text(miss.rule, " at ", miss.node), miss.reason});
  };
  return options;
}

json to_json(const rewrite_report& report) {
  json fired = json::object();
  for (const rule_count& count : report.rules) fired.set(count.rule, count.fired);
  return json::object(
      {{"nodes_before", report.nodes_before}, {"nodes_after", report.nodes_after}, {"rules", fired}});
}

}  // namespace graft::cli
