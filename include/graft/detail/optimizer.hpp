#pragma once

#include <graft/optimize.hpp>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace graft {
namespace detail {

/// A rule that states a tolerance makes the step a lossy one.
inline verdict judge_rewrites(const rewrite_report& done, const comparison& moved) {
  return done.tolerance > 0 ? judge_lossy(moved) : judge_lossless(moved);
}

/// Finds the first rewrite after which the check fails, by doing fewer and fewer of them.
inline std::string_view guilty_rule(const model& original, baseline& before, rewrite_options options,
                                    const pattern::detail::rule_plan& plan, const rewrite_report& failed) {
  options.on_miss = {};
  std::string_view guilty = failed.last_rule;
  for (std::size_t good = 0, bad = failed.rewrites; bad - good > 1;) {
    options.rewrite_limit = good + (bad - good) / 2;
    model partly = original;
    const std::string_view last = pattern::detail::drive(partly, plan, options).last_rule;
    const bool fails = judge_rewrites(failed, before.compare(partly)).failed();
    (fails ? bad : good) = options.rewrite_limit;
    if (fails) guilty = last;
  }
  return guilty;
}

inline optimize_report simplify(model& m, const optimize_options& options,
                                const pattern::detail::rule_plan& plan) {
  // Without a check there is nothing to go back to, and a large graph is not held twice.
  std::optional<model> copy;
  if (options.check) copy.emplace(m);
  model& changed = copy ? *copy : m;

  optimize_report report{pattern::detail::drive(changed, plan, options.rules)};
  if (!options.check) return report;

  compare_options checking = options.checking;
  checking.lossless = report.rewrites.tolerance == 0;

  baseline before{m, std::move(checking)};
  report.check = judge_rewrites(report.rewrites, report.moved.emplace(before.compare(changed)));
  if (report.check.failed()) {
    const std::string_view guilty = detail::guilty_rule(m, before, options.rules, plan, report.rewrites);
    throw error{"optimizing",
                {},
                text("the rule ", guilty, " changes the answers: ", report.check.failures[0],
                     ". Switch it off by name to keep the other rules")}
        .of_kind(fault::check);
  }
  m = std::move(changed);
  return report;
}

/// Its rules may move an activation by a level, so only the lossy check applies.
inline optimize_report convert_quantizers(model& m, optimize_options options,
                                          const pattern::detail::rule_plan& plan) {
  constexpr int first_with_channel_scales = 13;
  raise_opset(m, first_with_channel_scales);
  for (const std::string& name : rules_for(options.fake_quantize)) options.rules.enable.push_back(name);
  options.check = false;
  return simplify(m, options, plan);
}

inline precision_report lower_precision(model& m, const optimize_options& options) {
  const precision_report done = narrow_floats(m.graph(), options.precision, options.keep_float32);
  raise_opset(m, done.least_opset);
  if (done.narrowed == 0)
    emit(options.diagnostics, {severity::warning, "optimizing", text("no node became ", options.precision)});
  return done;
}

inline void check_lossy(const model& original, const model& changed, const optimize_options& options,
                        optimize_report& report) {
  report.check = judge_lossy(report.moved.emplace(compare(original, changed, options.checking)));
  if (report.check.failed()) {
    const char* advice = report.precision ? ". Keep the nodes that need it in float32, by name" : "";
    throw error{"optimizing", {}, report.check.failures[0] + advice}.of_kind(fault::check);
  }
}

}  // namespace detail

template <class>
optimize_report optimize(model& m, const optimize_options& options, const pattern::rule_table& mine) {
  const pattern::detail::rule_plan plan{.own = {mine}, .built_in = {catalogue::table()}};
  const bool converts = options.fake_quantize != fake_quantize_form::keep;
  const bool narrows = options.precision != element_type::float32;
  if (!converts && !narrows) return detail::simplify(m, options, plan);
  model changed = m;
  optimize_report report = converts ? detail::convert_quantizers(changed, options, plan)
                                    : detail::simplify(changed, options, plan);
  if (narrows) report.precision = detail::lower_precision(changed, options);
  if (options.check) detail::check_lossy(m, changed, options, report);
  m = std::move(changed);
  return report;
}

template <class>
std::string to_string(const optimize_report& report) {
  const std::string changes = text(report.rewrites, report.precision ? to_string(*report.precision) : "");
  if (!report.moved) return text(changes, "not checked: ", report.check.unchecked[0], '\n');
  return text(changes, *report.moved, "Check: ", report.check.explained(), '\n');
}

}  // namespace graft
