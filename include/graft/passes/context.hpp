#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/core/progress.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/passes/options.hpp>
#include <graft/pattern/rewrite.hpp>

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace graft {

/// Whether any of the sets has a rule of this name.
inline bool has_rule(std::span<const pattern::rule_table> sets, std::string_view name) {
  return std::ranges::any_of(sets, [&](const pattern::rule_table& set) { return set.has(name); });
}

/// What passes share: the options, the diagnostic sink and the instruments. There is no global one.
class pass_context {
 public:
  explicit pass_context(pass_options options = {}) : options_{std::move(options)} {}

  [[nodiscard]] const pass_options& options() const { return options_; }
  [[nodiscard]] thread_pool& pool() const {
    return options_.rules.pool != nullptr ? *options_.rules.pool : thread_pool::serial();
  }

  /// Tells the sink, in the name of the pass or stage that is running.
  void report(severity level, std::string message) const {
    emit(options_.diagnostics, {level, std::string{running_}, std::move(message)});
  }

  /// Does `work` between the `before_all` and `after_all` hooks, unless an outer call fires them.
  void run_all(const model& m, function_ref<void()> work) {
    if (has_begun_) return work();
    const scoped_change begun{has_begun_, true};
    for (instrument* watcher : options_.instruments) watcher->before_all(m);
    work();
    in_reverse([&](instrument& watcher) { watcher.after_all(m); });
  }

  /// Does `work` between the `before_pass` and `after_pass` hooks. An error without a stage gets this one.
  void run_stage(std::string_view name, const model& m, function_ref<void()> work) {
    const scoped_change running{running_, name};
    allow_cancelling();
    for (instrument* watcher : options_.instruments) watcher->before_pass(name, m);
    try {
      work();
    } catch (const error& e) {
      throw e.stage().empty() ? e.in_stage(std::string{name}) : e;
    }
    in_reverse([&](instrument& watcher) { watcher.after_pass(name, m); });
  }

  void run(const pass auto& step, model& m) {
    run_stage(step.name, m, [&] { step(m, *this); });
  }

  /// Applies your rules until none fires. The options may name rules of other sets.
  rewrite_report rewrite(model& m, const pattern::rule_table& rules) { return rewrite(m, {.own = {rules}}); }

  [[gnu::noinline]] rewrite_report rewrite(model& m, pattern::detail::rule_plan plan,
                                           const std::vector<std::string>& also_enable = {}) {
    rewrite_options chosen = options_.rules;
    chosen.enable.insert(chosen.enable.end(), also_enable.begin(), also_enable.end());
    fusion_options fusion = options_.fusion;
    fusion.excluded = either_of(fusion.excluded, plan.reserved = options_.reserved);
    chosen.settings = std::move(fusion);
    for (auto* names : {&chosen.enable, &chosen.disable}) {
      std::erase_if(*names, [&](const std::string& name) {
        return !has_rule(plan.own, name) && !has_rule(plan.built_in, name) && !has_rule(plan.pending, name);
      });
    }
    rewrite_report done = pattern::detail::drive(m, plan, chosen);
    fired_.insert(fired_.end(), done.rules.begin(), done.rules.end());
    return done;
  }

  /// How often a rule has fired, in all passes so far.
  [[nodiscard]] std::size_t fired(std::string_view rule) const {
    std::size_t total = 0;
    for (const rule_count& count : fired_) total += count.rule == rule ? count.fired : 0;
    return total;
  }

 private:
  template <class T>
  class scoped_change {
   public:
    scoped_change(T& place, T value) : place_{&place}, before_{std::exchange(place, value)} {}
    scoped_change(const scoped_change&) = delete;
    scoped_change& operator=(const scoped_change&) = delete;
    ~scoped_change() { *place_ = before_; }

   private:
    T* place_;
    T before_;
  };

  void in_reverse(function_ref<void(instrument&)> hook) const {
    for (std::size_t i = options_.instruments.size(); i-- > 0;) hook(*options_.instruments[i]);
  }

  pass_options options_;
  std::vector<rule_count> fired_;
  std::string_view running_;
  bool has_begun_ = false;
};

}  // namespace graft
