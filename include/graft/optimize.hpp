#pragma once

#include <graft/core/diagnostics.hpp>
#include <graft/ir/model.hpp>
#include <graft/measure/compare.hpp>
#include <graft/measure/verdict.hpp>
#include <graft/pattern/rewrite.hpp>
#include <graft/rules/catalogue.hpp>

#include <array>
#include <optional>
#include <string>
#include <utility>

namespace graft {

struct optimize_options {
  rewrite_options rules = {};
  /// Runs the model before and after, and fails if its outputs moved.
  bool check = true;
  compare_options checking = {};
  diagnostic_sink diagnostics = {};
};

struct optimize_report {
  rewrite_report rewrites;
  /// Empty if the check was switched off.
  std::optional<comparison> moved = std::nullopt;
  /// Never a failure, which is an error instead. It may well be "not checked".
  verdict check = {.unchecked = {"the check was switched off"}};
};

namespace detail {

/// Finds the first rewrite after which the check fails, by doing fewer and fewer of them.
inline std::string_view guilty_rule(const model& original, baseline& before, rewrite_options options,
                                    std::span<const pattern::rule_table> sets, const rewrite_report& failed) {
  options.on_miss = {};
  std::string_view guilty = failed.last_rule;
  for (std::size_t good = 0, bad = failed.rewrites; bad - good > 1;) {
    options.rewrite_limit = good + (bad - good) / 2;
    model partly = original;
    const std::string_view last = pattern::detail::drive<void>(partly, sets, options).last_rule;
    const bool fails = judge_lossless(before.compare(partly)).failed();
    (fails ? bad : good) = options.rewrite_limit;
    if (fails) guilty = last;
  }
  return guilty;
}

}  // namespace detail

/// Applies your rules and the catalogue until none fires. If the outputs move, the error names the guilty
/// rule and the model stays as it was.
template <class = void>
optimize_report optimize(model& m, const optimize_options& options = {},
                         const pattern::rule_table& mine = {}) {
  const std::array sets{mine, catalogue::table()};
  // Without a check there is nothing to go back to, and a large graph is not held twice.
  std::optional<model> copy;
  if (options.check) copy.emplace(m);
  model& changed = copy ? *copy : m;

  optimize_report report{pattern::detail::drive<void>(changed, sets, options.rules)};
  if (report.rewrites.stopped == stop_reason::endless) {
    emit(options.diagnostics, {severity::warning, "optimizing",
                               text("stopped because the rules keep undoing each other; the last was ",
                                    report.rewrites.last_rule)});
  }
  if (!options.check) return report;

  compare_options checking = options.checking;
  checking.lossless = true;
  baseline before{m, std::move(checking)};
  report.check = judge_lossless(report.moved.emplace(before.compare(changed)));
  if (report.check.failed()) {
    const std::string_view guilty = detail::guilty_rule(m, before, options.rules, sets, report.rewrites);
    throw error{"optimizing",
                {},
                text("the rule ", guilty, " changes the answers: ", report.check.failures[0],
                     ". Switch it off by name to keep the other rules")};
  }
  m = std::move(changed);
  return report;
}

#ifdef GRAFT_COMPILED
extern template optimize_report optimize<>(model&, const optimize_options&, const pattern::rule_table&);
#endif

inline std::string to_string(const optimize_report& report) {
  if (!report.moved) return text(report.rewrites, "not checked: ", report.check.unchecked[0], '\n');
  return text(report.rewrites, *report.moved, "Check: ", report.check, '\n');
}

}  // namespace graft
