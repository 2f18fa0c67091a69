#pragma once

#include <graft/core/limits.hpp>
#include <graft/core/progress.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/ir/interface.hpp>
#include <graft/ir/model.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/ops/invoke.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <utility>

namespace graft {

/// For `evaluator`.
struct evaluator_options {
  thread_pool* pool = nullptr;  ///< Null runs everything on the caller's thread.
  std::uint64_t seed = 0;
  /// How often one run may enter subgraphs, so that no loop is endless.
  std::size_t max_subgraph_runs = limits::subgraph_runs;
  /// Sees each input of a graph and each result of a node, every time that it is computed.
  std::function<void(const ir::value&, const tensor&)> on_value = {};
  /// Sees each subgraph as it is entered.
  std::function<void(const ir::graph&)> on_subgraph = {};
  /// Sees the operands of each node before it runs, and may replace them.
  std::function<void(const ir::node&, std::span<tensor>)> on_operands = {};
};

namespace detail {

struct evaluation_plan;

template <class = void>
std::shared_ptr<const evaluation_plan> plan_evaluation(const model& m);

template <class = void>
named_tensors evaluate_plan(const evaluation_plan& plan, const evaluator_options& options,
                            const named_tensors& inputs, std::uint64_t run_number);

}  // namespace detail

/// Runs a model node by node on the operators' reference kernels. It skips nodes that no output needs, and
/// frees each value after its last use. The model must outlive it, unchanged.
class evaluator {
 public:
  /// Fails if the main graph needs an operator that has no kernel. In a subgraph, only reaching one fails.
  explicit evaluator(const model& m, evaluator_options options = {})
      : plan_{detail::plan_evaluation(m)}, options_{std::move(options)} {}
  explicit evaluator(const model&&, evaluator_options = {}) = delete;

  /// The outputs, in the model's order. Inputs may come in any order.
  named_tensors run(const named_tensors& inputs) { return run(inputs, runs_++); }

  /// Random operators draw by the seed and `run_number`, which the other overload counts up from 0.
  [[nodiscard]] named_tensors run(const named_tensors& inputs, std::uint64_t run_number) const {
    return detail::evaluate_plan(*plan_, options_, inputs, run_number);
  }

 private:
  std::shared_ptr<const detail::evaluation_plan> plan_;
  evaluator_options options_;
  std::uint64_t runs_ = 0;
};

}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/ir/detail/evaluation.hpp>
#endif
