#include "rule_arguments.hpp"

#include <graft/core/spelling.hpp>

#include <algorithm>
#include <limits>

namespace graft::jobs {
namespace {

void require_known(const std::vector<std::string>& names, std::span<const pattern::rule_info* const> known) {
  for (const std::string& name : names) {
    if (std::ranges::count(known, name, &pattern::rule_info::name) > 0) continue;
    if (std::ranges::count(listed_rules(), name, &pattern::rule_info::name) > 0)
      throw usage_error{text("the rule '", name, "' applies only where a model is compiled")};
    throw usage_error{text("no rule is named '", name, '\'',
                           did_you_mean(name, known, &pattern::rule_info::name),
                           "; 'graft rules' lists them")};
  }
}

}  // namespace

void explain_argument::declare(option_list& options) {
  options.repeated("--explain", "RULE", explained_,
                   "Say why a rule did not fire at each node where it might have");
}

void explain_argument::attach(rewrite_options& options, const context& shared,
                              std::span<const pattern::rule_info* const> known) const {
  require_known(explained_, known);
  if (explained_.empty()) return;
  options.on_miss = [this, &shared](const rule_miss& miss) {
    if (std::find(explained_.begin(), explained_.end(), miss.rule) == explained_.end()) return;
    emit(shared.diagnostics, {severity::note, text(miss.rule, " at ", miss.node), miss.reason});
  };
}

void rule_arguments::declare(option_list& options) {
  options.group("Rewrite rules");
  options.repeated("--enable", "RULE", chosen_.enable, "Switch an opt-in rule on ('graft rules' lists them)");
  options.repeated("--disable", "RULE", chosen_.disable, "Switch a rule off");
  options.flag("--exact", chosen_.exact_only, "Leave out the rules that may round differently");
  options.count("--growth-limit", 0, std::numeric_limits<std::int64_t>::max(), chosen_.growth_limit,
                "The most bytes of constants that one rewrite may add (default: 16384)");
  explain_.declare(options);
}

rewrite_options rule_arguments::open(const context& shared,
                                     std::span<const pattern::rule_info* const> known) const {
  require_known(chosen_.enable, known);
  require_known(chosen_.disable, known);
  rewrite_options options = chosen_;
  options.pool = &shared.pool;
  explain_.attach(options, shared, known);
  return options;
}

json to_json(const rewrite_report& report) {
  json fired = json::object();
  for (const rule_count& count : report.rules) fired.set(count.rule, count.fired);
  return json::object(
      {{"nodes_before", report.nodes_before}, {"nodes_after", report.nodes_after}, {"rules", fired}});
}

}  // namespace graft::jobs
