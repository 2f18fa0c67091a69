#pragma once

#include <graft/ir/detail/evaluation.hpp>
#include <graft/ir/evaluator.hpp>
#include <graft/measure/detail/layer_pairs.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

namespace graft::detail {

/// A run of a main graph that goes on a node at a time.
class paused_run {
 public:
  paused_run(const evaluation_plan& plan, const evaluator_options& options, const named_tensors& inputs,
             std::uint64_t number)
      : main_{plan.main}, steps_{plan.schedules.at(main_).steps}, state_{plan, options, number} {
    state_.enter(*main_, plan.arguments_for(inputs));
  }

  [[nodiscard]] bool is_over() const { return steps_.empty(); }

  /// Returns the ids of the values that nothing reads any more.
  std::span<const std::size_t> advance() {
    const std::span<const evaluation_schedule::step> next = steps_.first(1);
    steps_ = steps_.subspan(1);
    state_.run_steps(next);
    return next[0].last_uses;
  }

  named_tensors outputs() && {
    named_tensors all;
    for (tensor& result : state_.leave(*main_))
      all.push_back({main_->output_ports()[all.size()].name, std::move(result)});
    return all;
  }

 private:
  const ir::graph* main_;
  std::span<const evaluation_schedule::step> steps_;
  evaluation state_;
};

/// Runs two models side by side. The reference goes only as far as the candidate's next paired value, so few
/// more activations exist at a time than the two would have anyway.
class lockstep {
 public:
  struct observers {
    /// Returns what the candidate's later nodes read instead of its own value, or no tensor.
    function_ref<tensor(std::size_t pair, const tensor& reference, const tensor& candidate)> on_pair;
    function_ref<void(const ir::value&, const tensor&)> on_candidate_value;
  };

  lockstep(const model& reference, const model& candidate, std::span<const layer_pair> pairs,
           evaluator_options how)
      : reference_{plan_evaluation(reference)}, candidate_{plan_evaluation(candidate)}, how_{std::move(how)} {
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      reference_pairs_.emplace(pairs[i].reference, i);
      candidate_pairs_.emplace(pairs[i].candidate, i);
    }
  }

  /// Returns the candidate's outputs.
  [[nodiscard]] named_tensors run(const named_tensors& reference_inputs,
                                  const named_tensors& candidate_inputs, std::uint64_t number,
                                  observers watching) const {
    std::vector<tensor> waiting(reference_pairs_.size());
    evaluator_options leading = how_;
    leading.on_value = [&](const ir::value& v, const tensor& contents) {
      if (const auto pair = reference_pairs_.find(&v); pair != reference_pairs_.end())
        waiting[pair->second] = contents;
    };
    paused_run reference{*reference_, leading, reference_inputs, number};

    std::vector<tensor> substitutes(candidate_->main->value_id_limit());
    evaluator_options following = how_;
    following.on_value = [&](const ir::value& v, const tensor& contents) {
      watching.on_candidate_value(v, contents);
      const auto pair = candidate_pairs_.find(&v);
      if (pair == candidate_pairs_.end()) return;
      while (!waiting[pair->second] && !reference.is_over()) reference.advance();
      if (const tensor twin = std::exchange(waiting[pair->second], {}))
        substitutes[v.id()] = watching.on_pair(pair->second, twin, contents);
    };
    following.on_operands = [&](const ir::node& n, std::span<tensor> operands) {
      for (std::size_t i = 0; i < operands.size(); ++i) {
        if (n.input(i) != nullptr && substitutes[n.input(i)->id()])
          operands[i] = substitutes[n.input(i)->id()];
      }
    };
    paused_run candidate{*candidate_, following, candidate_inputs, number};
    while (!candidate.is_over()) {
      for (const std::size_t dead : candidate.advance()) substitutes[dead] = {};
    }
    return std::move(candidate).outputs();
  }

 private:
  std::shared_ptr<const evaluation_plan> reference_;
  std::shared_ptr<const evaluation_plan> candidate_;
  evaluator_options how_;
  std::unordered_map<const ir::value*, std::size_t> reference_pairs_;
  std::unordered_map<const ir::value*, std::size_t> candidate_pairs_;
};

}  // namespace graft::detail
