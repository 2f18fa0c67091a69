#pragma once

#include <graft/measure/compare.hpp>
#include <graft/measure/detail/comparison_builder.hpp>
#include <graft/measure/detail/decisions.hpp>
#include <graft/measure/detail/disturbance.hpp>
#include <graft/measure/detail/inner_values.hpp>
#include <graft/measure/detail/judging.hpp>
#include <graft/measure/detail/quantities.hpp>
#include <graft/measure/detail/reference_runs.hpp>
#include <graft/measure/detail/subgraph_changes.hpp>
#include <graft/measure/verdict.hpp>

#include <algorithm>
#include <memory>
#include <optional>
#include <unordered_set>
#include <utility>

namespace graft::detail {

/// Compares changed models with one original. Where the outputs alone cannot tell a fault from an effect of
/// the model's own, it looks closer.
class comparer {
 public:
  comparer(const runnable& original, model_interface ports, compare_options options)
      : reference_{original, std::move(ports), std::move(options)},
        quantities_{quantity_outputs(original.source)} {}

  comparison compare(const runnable& candidate) {
    const runnable changed = ready_to_run(candidate);
    comparison found = run_beside(changed);
    if (!found.breakdown.empty() || found.runs.count == 0) return found;
    if (reference_.options().lossless) {
      if (judge_lossless(found).failed()) allow_for_amplification(found, changed);
    } else if (std::optional<comparison> aligned = realigned(found, changed)) {
      return *std::move(aligned);
    }
    return found;
  }

 private:
  comparison run_beside(const runnable& changed, bool disturbed = false) {
    const compare_options& options = reference_.options();
    const runnable& original = reference_.original();
    std::unordered_set<const ir::graph*> entered;
    const auto unrun = [&] {
      return changed_but_unrun(original.source.graph(), changed.source.graph(), entered);
    };
    const decision_set decisions = followed_decisions(changed, options);
    decision_follower follower{options.lossless};

    evaluator_options how{.pool = options.pool, .seed = options.seed};
    how.on_subgraph = [&](const ir::graph& g) { entered.insert(&g); };
    how.on_operands = [&](const ir::node& n, std::span<tensor> operands) {
      if (disturbed) disturb(n, operands);
      if (decisions.contains(n)) follower.follow(n, operands);
    };
    run_function running;
    std::optional<evaluator> watching;  // Only the evaluator tells which subgraphs a run enters.
    try {
      if (changed.launch && !unrun().empty()) watching.emplace(changed.source, how);
      // With slack, so that no model fails for needing a little more than one that only just ran.
      running =
          options.samples ? changed.start(std::move(how)) : start_within_limits(changed, std::move(how), 4);
    } catch (const error& e) {
      return {.why_not_run = e.what()};
    }

    comparison result;
    comparison_builder builder{quantities_, !options.lossless, static_cast<bool>(options.samples)};
    carried_state state = reference_.fresh_state();
    result.why_not_run = reference_.walk([&](const reference_run& run) {
      try {
        follower.start_run(run.found.decisions);
        const named_tensors inputs = state.inputs_for(run.given);
        const named_tensors outputs = running(inputs, run.number);
        if (watching && !unrun().empty()) static_cast<void>(watching->run(inputs, run.number));
        builder.add(run.inputs, run.found.outputs, outputs);
        state.keep(outputs);
        result.made_up_runs += run.made_up ? 1U : 0U;
      } catch (const error& e) {
        result.breakdown = text(run.given.origin, ": ", e.what());
      }
      return result.breakdown.empty();
    });
    builder.write_to(result);
    result.decision_inputs = follower.results();
    if (builder.runs() > 0) result.unrun_subgraphs = unrun();
    return result;
  }

  static void set_noise_floors(std::vector<output_error>& figures, const std::vector<output_error>& noise) {
    name_index disturbed{noise};
    for (std::size_t i = 0; i < figures.size(); ++i) {
      const output_error* twin = disturbed.find(figures[i].name, i);
      if (twin == nullptr || lossless_fault(*twin, noise_free_sqnr).empty()) continue;
      const bool only_rounds = twin->sqnr && twin->mismatch.empty() && twin->moved_non_finite == 0;
      figures[i].noise_floor = only_rounds ? *twin->sqnr : 0;
    }
  }

  void allow_for_amplification(comparison& found, const runnable& changed) {
    if (reference_.original().launch) return;  // Only the evaluator can be disturbed.
    if (!noise_) noise_ = run_beside(reference_.original(), true);
    set_noise_floors(found.outputs, noise_->outputs);
    set_noise_floors(found.decision_inputs, noise_->decision_inputs);
    const auto amplifies = [](const output_error& figure) { return figure.noise_floor.has_value(); };
    if (changed.launch || judge_lossless(found).passed()) return;
    if (std::ranges::any_of(found.outputs, amplifies) ||
        std::ranges::any_of(found.decision_inputs, amplifies))
      found.inner_values = compare_inner_values(reference_, changed.source);
  }

  /// The executor cannot be handed a decision, so a bad result of a model that takes some is measured again
  /// on the evaluator.
  std::optional<comparison> realigned(const comparison& found, const runnable& changed) {
    const runnable& original = reference_.original();
    if (!looks_shifted(found) || (!original.launch && !changed.launch)) return std::nullopt;
    if (!evaluated_) {
      const std::optional<runnable> plain = original.on_evaluator();
      if (!plain || !takes_shifting_decisions(plain->source)) return std::nullopt;
      evaluated_ = std::make_unique<comparer>(*plain, reference_.ports(), reference_.options());
    }
    const std::optional<runnable> plain = changed.on_evaluator();
    if (!plain) return std::nullopt;
    comparison aligned = evaluated_->compare(*plain);
    return aligned.why_not_run.empty() && aligned.breakdown.empty() ? std::optional{std::move(aligned)}
                                                                    : std::nullopt;
  }

  reference_runs reference_;
  std::vector<bool> quantities_;
  std::optional<comparison> noise_;  ///< Of the original with itself, disturbed.
  std::unique_ptr<comparer> evaluated_;
};

template <class>
std::shared_ptr<comparer> make_comparer(const runnable& original, model_interface ports,
                                        compare_options options) {
  return std::make_shared<comparer>(original, std::move(ports), std::move(options));
}

template <class>
comparison compare_with(comparer& with, const runnable& candidate) {
  return with.compare(candidate);
}

}  // namespace graft::detail

namespace graft {

template <class>
model_interface common_interface(const model& a, const model& b) {
  model_interface ports = interface_of(a);
  const model_interface others = interface_of(b);
  ports.frozen.insert(ports.frozen.end(), others.frozen.begin(), others.frozen.end());
  name_index twins{others.inputs};
  for (std::size_t i = 0; i < ports.inputs.size(); ++i) {
    interface_port* port = &ports.inputs[i];
    const interface_port* twin = twins.find(port->name, i);
    if (twin == nullptr) continue;
    const interface_port& other = *twin;
    port->has_default = port->has_default && other.has_default;
    if (!port->shape) port->shape = other.shape;
    if (!port->shape || !other.shape || port->shape->size() != other.shape->size()) continue;
    for (std::size_t axis = 0; axis < other.shape->size(); ++axis) {
      if (!(*port->shape)[axis].is_number() && (*other.shape)[axis].is_number())
        (*port->shape)[axis] = (*other.shape)[axis];
    }
  }
  return ports;
}

}  // namespace graft
