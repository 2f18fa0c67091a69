#pragma once

#include <graft/ir/evaluator.hpp>
#include <graft/ir/interface.hpp>
#include <graft/ir/model.hpp>
#include <graft/measure/compare_options.hpp>
#include <graft/measure/comparison.hpp>
#include <graft/measure/detail/reference_runs.hpp>
#include <graft/measure/detail/subgraph_changes.hpp>
#include <graft/measure/detail/ties.hpp>
#include <graft/measure/runnable.hpp>
#include <graft/measure/verdict.hpp>

#include <memory>
#include <optional>
#include <unordered_set>
#include <utility>

namespace graft {

/// The interface of `a`, with the sizes fixed that only `b` fixes, so that the same inputs suit both.
inline model_interface common_interface(const model& a, const model& b) {
  model_interface ports = interface_of(a);
  for (const interface_port& other : interface_of(b).inputs) {
    interface_port* port = find_named(ports.inputs, other.name);
    if (port == nullptr) continue;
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

namespace detail {

template <class = void>
std::shared_ptr<reference_runs> make_reference_runs(const runnable& original, model_interface ports,
                                                    compare_options options) {
  return std::make_shared<reference_runs>(original, std::move(ports), std::move(options));
}

template <class = void>
comparison compare_with(reference_runs& reference, const runnable& candidate) {
  const runnable changed = ready_to_run(candidate);
  const compare_options& options = reference.options();
  comparison result;
  std::unordered_set<const ir::graph*> entered;
  const auto unrun = [&] {
    return changed_but_unrun(reference.original().graph(), changed.source.graph(), entered);
  };
  tie_breaker ties;

  evaluator_options how{.pool = options.pool, .seed = options.seed};
  how.on_subgraph = [&](const ir::graph& g) { entered.insert(&g); };
  if (options.lossless)
    how.on_operands = [&](const ir::node& n, std::span<tensor> operands) { ties.settle(n, operands); };
  run_function running;
  std::optional<evaluator> watching;  // Only the evaluator tells which subgraphs a run enters.
  try {
    if (changed.launch && !unrun().empty()) watching.emplace(changed.source, how);
    // With slack, so that no model fails for needing a little more than one that only just ran.
    running =
        options.samples ? changed.start(std::move(how)) : start_within_limits(changed, std::move(how), 4);
  } catch (const error& e) {
    return {.obstacle = e.what()};
  }

  comparison_builder builder;
  carried_state state = reference.fresh_state();
  result.obstacle = reference.walk([&](const reference_run& run) {
    try {
      ties.start_run(run.tie_operands);
      const named_tensors inputs = state.inputs_for(run.given);
      const named_tensors outputs = running(inputs, run.number);
      if (watching) static_cast<void>(watching->run(inputs, run.number));
      builder.add(run.inputs, run.outputs, outputs);
      state.keep(outputs);
      result.made_up_runs += run.made_up ? 1U : 0U;
    } catch (const error& e) {
      result.breakdown = text(run.given.origin, ": ", e.what());
    }
    return result.breakdown.empty();
  });
  builder.write_to(result);
  result.tie_inputs = ties.results();
  if (builder.runs() > 0) result.unrun_subgraphs = unrun();
  return result;
}

#ifdef GRAFT_COMPILED
extern template std::shared_ptr<reference_runs> make_reference_runs<>(const runnable&, model_interface,
                                                                      compare_options);
extern template comparison compare_with<>(reference_runs&, const runnable&);
#endif

}  // namespace detail

/// A model as it was, to compare changed forms of it with. It keeps its own copy, and up to 64 MB of its
/// outputs, so that further comparisons run only the changed model.
///
///     baseline before{m, {.lossless = true}};
///     rewrite(m);
///     const verdict v = judge_lossless(before.compare(m));
class baseline {
 public:
  /// Runs nothing yet.
  explicit baseline(const runnable& original, compare_options options = {})
      : runs_{detail::make_reference_runs(original, interface_of(original.source), std::move(options))} {}

  /// What keeps either model from running is part of the result. Only samples that cannot be read, or do not
  /// fit the original's inputs, are an error. Changed subgraphs are found by comparing the two models.
  [[nodiscard]] comparison compare(const runnable& changed) { return detail::compare_with(*runs_, changed); }

 private:
  std::shared_ptr<detail::reference_runs> runs_;
};

/// Runs both models on the same inputs, and measures how far the outputs of `after` are from those of
/// `before`.
inline comparison compare(const runnable& before, const runnable& after, compare_options options = {}) {
  return detail::compare_with(
      *detail::make_reference_runs(before, common_interface(before.source, after.source), std::move(options)),
      after);
}

}  // namespace graft
