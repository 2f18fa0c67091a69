#pragma once

#include <graft/core/progress.hpp>
#include <graft/ir/print.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/measure/made_up.hpp>
#include <graft/pattern/check_options.hpp>
#include <graft/pattern/check_report.hpp>
#include <graft/pattern/detail/testing/agreement.hpp>
#include <graft/pattern/detail/testing/generator.hpp>
#include <graft/pattern/detail/testing/shrinker.hpp>
#include <graft/pattern/rewrite.hpp>

#include <algorithm>
#include <cstddef>
#include <exception>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace graft::pattern::detail::testing {

/// What became of one trial.
struct verdict {
  check_outcome outcome = check_outcome::never_fired;
  std::string problem = {};
  std::optional<model> rewritten = std::nullopt;  ///< Only if it is sound enough to print.
  named_tensors inputs = {};
  named_tensors expected = {};
  named_tensors actual = {};

  [[nodiscard]] bool is_failure() const {
    return outcome != check_outcome::passed && outcome != check_outcome::never_fired;
  }
};

inline std::string spell_tensors(std::string_view title, const named_tensors& tensors) {
  constexpr std::size_t most_shown = 48;
  std::string out = tensors.empty() ? "" : text(title, ":\n");
  for (const auto& [name, t] : tensors) {
    out += text("  %", name, " = ", t, '{');
    for (std::size_t i = 0; i < std::min(t.size(), most_shown) && types::all.contains(t.type()); ++i)
      out += text(i == 0 ? "" : ", ", agreement::spell_element(t, i));
    out += t.size() > most_shown ? ", ...}\n" : "}\n";
  }
  return out;
}

inline std::string spell_counterexample(const trial& tried, const verdict& found) {
  return text(found.problem, "\nbefore, at opset ", tried.original.opset, ": ",
              to_string(tried.original.graph()),
              found.rewritten ? "after: " + to_string(found.rewritten->graph()) : "",
              spell_tensors("inputs", found.inputs), spell_tensors("results before", found.expected),
              spell_tensors("results after", found.actual));
}

/// Tests one rule.
class examiner {
 public:
  examiner(const rule_info& rule, const check_options& options)
      : rule_{&rule}, options_{&options}, result_{rule.name} {}

  rule_check run(std::span<const trial> models) && {
    const bool unconditional = rule_->assumption.empty();
    const bool has_pattern = unconditional && !rule_->whole_graph && !is_any_node(*rule_->pattern);
    if (has_pattern) try_graphs(nullptr, options_->trials);
    for (std::size_t i = 0; i < rule_->examples.size() && passes(); ++i) {
      const std::size_t before = result_.fired;
      try_graphs(rule_->examples[i], options_->trials / 5 + 1);
      if (passes() && result_.fired == before)
        never_fired(text("example ", i + 1, " never fired", commonest_miss(rule_->examples[i])));
    }
    for (std::size_t i = 0; unconditional && i < models.size() && passes(); ++i)
      record(models[i], judge(models[i]));
    if (passes() && result_.fired == 0) {
      never_fired(text("it never fired", has_pattern ? commonest_miss(nullptr) : "",
                       ". Show a case with .example(...), or bring a model in check_options"));
    }
    return std::move(result_);
  }

 private:
  static bool is_any_node(const outline& pattern) {
    return pattern.kind == term_kind::node && pattern.child().op_id == 0 &&
           pattern.child().traits == trait::none;
  }

  [[nodiscard]] bool passes() const { return result_.outcome == check_outcome::passed; }

  void never_fired(std::string explanation) {
    result_.outcome = check_outcome::never_fired;
    result_.explanation = std::move(explanation);
  }

  /// By the rule's name, so that its trials do not depend on the rules around it.
  [[nodiscard]] choices fresh_choices(std::size_t number) const {
    return choices{mix_seeds(mix_seeds(options_->seed, hash_name(rule_->name)), number)};
  }

  [[nodiscard]] std::optional<trial> generate(const outline* example, choices& source,
                                              std::size_t& size) const {
    try {
      generator maker{*rule_, example, source};
      trial made = maker.generate();
      size = maker.size();
      return made;
    } catch (const error&) {
      return std::nullopt;
    }
  }

  void try_graphs(const outline* example, std::size_t count) {
    for (std::size_t number = 0, size = 0; number < count && passes(); ++number) {
      choices source = fresh_choices(number);
      std::optional<trial> made = generate(example, source, size);
      if (!made) continue;
      verdict found = judge(*made);
      if (found.is_failure()) {
        const tape simplest = simplest_failure(example, count, {source.made(), size}, found.outcome);
        choices replayed{simplest};
        made = generator{*rule_, example, replayed}.generate();
        found = judge(*made);
      }
      record(*made, found);
    }
  }

  /// Shrinking can get stuck, so it starts from the smallest of the trials that fail in this way.
  [[nodiscard]] tape simplest_failure(const outline* example, std::size_t count, failing_tape smallest,
                                      check_outcome outcome) const {
    const auto failure = [&](choices source) -> std::optional<failing_tape> {
      std::size_t size = 0;
      const std::optional<trial> made = generate(example, source, size);
      if (!made || size > smallest.size || judge(*made).outcome != outcome) return std::nullopt;
      return failing_tape{source.made(), size};
    };
    for (std::size_t number = 0; number < count; ++number) {
      if (std::optional<failing_tape> other = failure(fresh_choices(number))) smallest = *std::move(other);
    }
    return shrinker{smallest, [&](const tape& edited) { return failure(choices{edited}); }}.shrink();
  }

  void record(const trial& tried, const verdict& found) {
    ++result_.trials;
    if (found.outcome != check_outcome::never_fired) ++result_.fired;
    if (!found.is_failure()) return;
    result_.outcome = found.outcome;
    result_.explanation = spell_counterexample(tried, found);
    result_.inputs = found.inputs;
  }

  rewrite_report apply_rule(model& m, std::function<void(const rule_miss&)> on_miss = {}) const {
    return rewrite(m, {std::span{&rule_, 1}},
                   {.enable = {std::string{rule_->name}},
                    .rewrite_limit = 32 + 8 * ir::node_count(m.graph()),
                    .verify = true,
                    .on_miss = std::move(on_miss)});
  }

  [[nodiscard]] verdict judge(const trial& tried) const {
    model rewritten = tried.original;
    try {
      const rewrite_report report = apply_rule(rewritten);
      if (report.rewrites == 0) return {};
      if (report.stopped != stop_reason::finished)
        return {check_outcome::endless,
                text("it does not end: it still fires after ", report.rewrites, " rewrites")};
    } catch (const cancelled&) {
      throw;
    } catch (const std::exception& e) {
      return {check_outcome::broken_graph, text("rewriting fails: ", e.what())};
    }
    for (const named_tensors& inputs : tried.runs) {
      verdict found{.outcome = check_outcome::wrong_result, .inputs = inputs};
      try {
        found.expected = evaluator{tried.original}.run(inputs);
      } catch (const error&) {
        return {};
      }
      try {
        found.actual = evaluator{rewritten}.run(inputs);
        found.problem = agreement{tried.original, inputs, found.expected}.difference(found.actual, *rule_);
      } catch (const error& e) {
        found.outcome = check_outcome::broken_graph;
        found.problem = text("the rewritten graph does not run: ", e.what());
      }
      if (found.problem.empty()) continue;
      found.rewritten = std::move(rewritten);
      return found;
    }
    return {check_outcome::passed};
  }

  /// Goes over the first trials again, now asking why they came to nothing.
  [[nodiscard]] std::string commonest_miss(const outline* example) const {
    constexpr std::size_t enough = 100;
    std::map<std::string, std::size_t> counts;
    for (std::size_t number = 0; number < std::min(options_->trials / 5 + 1, enough); ++number) {
      choices source = fresh_choices(number);
      std::string reason;
      try {
        trial made = generator{*rule_, example, source}.generate();
        apply_rule(made.original, [&](const rule_miss& miss) { reason = miss.reason; });
      } catch (const error& e) {
        reason = text("no graph could be built: ", e.what());
      }
      if (!reason.empty()) ++counts[reason];
    }
    const auto most = std::max_element(counts.begin(), counts.end(),
                                       [](const auto& a, const auto& b) { return a.second < b.second; });
    return most == counts.end() ? "" : text(", most often because ", most->first);
  }

  const rule_info* rule_;
  const check_options* options_;

  rule_check result_;
};

/// A caller's model, with made-up inputs of the first shapes that it takes.
inline trial trial_of(const model& m, std::uint64_t seed) {
  constexpr std::size_t least_runs = 4;
  const made_up_inputs inputs{m, seed};
  std::string refusal;
  for (const made_up_inputs::shapes& sizes : inputs.candidate_shapes()) {
    try {
      trial made{m, {}};
      for (std::size_t run = 0; run < std::max(inputs.period(), least_runs); ++run)
        static_cast<void>(evaluator{m}.run(made.runs.emplace_back(inputs.make(sizes, run))));
      return made;
    } catch (const error& e) {
      if (refusal.empty()) refusal = e.what();
    }
  }
  fail("a model in check_options does not run on made-up inputs: ", refusal);
}

template <class>
check_report examine(const rule_table& rules, const check_options& options) {
  std::vector<trial> models;
  models.reserve(options.models.size());
  for (const model& m : options.models) models.push_back(trial_of(m, options.seed));
  check_report report;
  for (const rule_info* rule : rules.rules) report.rules.push_back(examiner{*rule, options}.run(models));
  return report;
}

}  // namespace graft::pattern::detail::testing
