#pragma once

#include <graft/core/detail/seeds.hpp>
#include <graft/ir/evaluator.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

namespace graft::detail {

inline void require_kernel(const ir::node& n) {
  const op_descriptor& op = n.op();
  if (op.compute != nullptr || (op.is(trait::function_call) && !n.bodies().empty())) return;
  throw error{{}, to_string(n), why_no_kernel(op)};
}

/// The nodes of one graph that its outputs need, in order, and when each value is dead.
struct evaluation_schedule {
  struct step {
    const ir::node* node;
    std::vector<std::size_t> last_uses;  ///< Value ids.
  };
  std::vector<step> steps;
};

struct evaluation_plan {
  const ir::graph* main = nullptr;
  std::vector<interface_port> inputs;
  std::unordered_map<const ir::graph*, evaluation_schedule> schedules;

  /// What the main graph's inputs are in a run. Fails unless `given` fits them.
  [[nodiscard]] std::vector<tensor> arguments_for(const named_tensors& given) const {
    std::vector<tensor> arguments;
    for (const tensor* value : check_inputs(inputs, given))
      arguments.push_back(value != nullptr ? *value
                                           : main->inputs()[arguments.size()]->declared->default_value);
    return arguments;
  }

  /// Walks backwards, so that the first use it meets is the last to run, and unused nodes are never met.
  void schedule(const ir::graph& g, std::vector<bool>& needed) {
    std::vector<evaluation_schedule::step> reversed;
    for (const ir::value* output : g.outputs())
      needed[output->id()] = needed[output->id()] || &output->owner() == &g;
    for (auto n = g.nodes().rbegin(); n != g.nodes().rend(); ++n) {
      evaluation_schedule::step next{&*n, {}};
      for (std::size_t i = 0; i < n->output_count(); ++i) {
        if (!needed[n->output(i).id()]) next.last_uses.push_back(n->output(i).id());
      }
      if (next.last_uses.size() == n->output_count()) continue;

      std::vector<ir::value*> operands = ir::captures(*n);
      operands.insert(operands.end(), n->inputs().begin(), n->inputs().end());
      for (const ir::value* operand : operands) {
        if (operand == nullptr || &operand->owner() != &g || needed[operand->id()]) continue;
        needed[operand->id()] = true;
        next.last_uses.push_back(operand->id());
      }
      for (const auto& inner : n->bodies()) schedule(*inner, needed);
      reversed.push_back(std::move(next));
    }
    schedules[&g].steps.assign(reversed.rbegin(), reversed.rend());
  }
};

/// The state of one run. A copy goes on from the same point.
class evaluation final : public kernel_host {
 public:
  evaluation(const evaluation_plan& plan, const evaluator_options& options, std::uint64_t run_number)
      : plan_{&plan},
        options_{&options},
        seed_{mix_seeds(options.seed, run_number)},
        values_(plan.main->value_id_limit()) {}

  std::vector<tensor> run_graph(const ir::graph& g, std::vector<tensor> inputs) {
    enter(g, std::move(inputs));
    run_steps(plan_->schedules.at(&g).steps);
    return leave(g);
  }

  void enter(const ir::graph& g, std::vector<tensor> inputs) {
    for (std::size_t i = 0; i < inputs.size(); ++i) define(*g.inputs()[i], std::move(inputs[i]));
  }

  void run_steps(std::span<const evaluation_schedule::step> steps) {
    for (const evaluation_schedule::step& step : steps) {
      allow_cancelling();
      run_node(*step.node);
      for (const std::size_t id : step.last_uses) values_[id] = {};
    }
  }

  std::vector<tensor> leave(const ir::graph& g) {
    std::vector<tensor> outputs = tensors_of(g.outputs());
    for (const ir::value* output : g.outputs()) {
      if (&output->owner() == &g) values_[output->id()] = {};
    }
    return outputs;
  }

  thread_pool& pool() override { return options_->pool != nullptr ? *options_->pool : thread_pool::serial(); }

  std::uint64_t draw_seed(std::uint64_t key) override {
    return mix_seeds(mix_seeds(seed_, key), draws_[key]++);
  }

  std::vector<tensor> run_body(body which, std::vector<tensor> inputs) override {
    const ir::graph& inner = body_of(which);
    require_within_limit(++subgraph_runs_ <= options_->max_subgraph_runs, "subgraphs ran more than ",
                         options_->max_subgraph_runs, " times; a loop may be endless");
    require(inputs.size() == inner.inputs().size(), "the subgraph takes ", inner.inputs().size(),
            " inputs, but is given ", inputs.size());
    if (options_->on_subgraph) options_->on_subgraph(inner);
    const ir::node* caller = running_;
    std::vector<tensor> outputs = run_graph(inner, std::move(inputs));
    running_ = caller;
    return outputs;
  }

  std::vector<value_info> body_outputs(body which) override {
    const ir::graph& inner = body_of(which);
    std::vector<value_info> known;
    for (std::size_t i = 0; i < inner.outputs().size(); ++i) {
      const value_info& inferred = inner.outputs()[i]->info;
      const ir::declaration& declared = inner.output_ports()[i].declared;
      known.push_back({inferred.type != element_type::unknown ? inferred.type : declared.type,
                       inferred.shape ? inferred.shape : declared.shape});
    }
    return known;
  }

 private:
  void run_node(const ir::node& n) {
    running_ = &n;
    try {
      require_kernel(n);
      std::vector<tensor> operands = tensors_of(n.inputs());
      if (options_->on_operands) options_->on_operands(n, operands);
      std::vector<tensor> results = n.op().is(trait::function_call)
                                        ? call_function(n, std::move(operands))
                                        : invoke(n.op(), n.attributes, operands, n.output_count(), *this);
      for (std::size_t i = 0; i < n.output_count(); ++i) define(n.output(i), std::move(results[i]));
    } catch (const error& e) {
      throw e.at_node(to_string(n));
    }
  }

  std::vector<tensor> call_function(const ir::node& n, std::vector<tensor> arguments) {
    const ir::graph& instance = *n.bodies().back();
    if (arguments.size() < instance.inputs().size()) arguments.resize(instance.inputs().size());
    std::vector<tensor> results = run_body(body{n.bodies().size() - 1}, std::move(arguments));
    require(results.size() >= n.output_count(), "the function has ", results.size(),
            " outputs, but the call has ", n.output_count());
    return results;
  }

  [[nodiscard]] const ir::graph& body_of(body which) const {
    require(which.index < running_->bodies().size(), "the subgraph is missing");
    return running_->subgraph(which);
  }

  void define(const ir::value& v, tensor contents) {
    if (options_->on_value && contents) options_->on_value(v, contents);
    values_[v.id()] = std::move(contents);
  }

  [[nodiscard]] std::vector<tensor> tensors_of(std::span<ir::value* const> operands) const {
    std::vector<tensor> found(operands.size());
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (const ir::value* v = operands[i]) found[i] = v->is_initializer() ? v->constant() : values_[v->id()];
    }
    return found;
  }

  const evaluation_plan* plan_;
  const evaluator_options* options_;
  std::uint64_t seed_;
  std::vector<tensor> values_;  ///< By value id.
  std::unordered_map<std::uint64_t, std::uint64_t> draws_;
  const ir::node* running_ = nullptr;
  std::size_t subgraph_runs_ = 0;
};

template <class>
std::shared_ptr<const evaluation_plan> plan_evaluation(const model& m) {
  auto plan = std::make_shared<evaluation_plan>();
  plan->main = &m.graph();
  plan->inputs = interface_of(m).inputs;
  std::vector<bool> needed(m.graph().value_id_limit());
  plan->schedule(m.graph(), needed);
  for (const evaluation_schedule::step& step : plan->schedules[plan->main].steps) require_kernel(*step.node);
  return plan;
}

template <class>
named_tensors evaluate_plan(const evaluation_plan& plan, const evaluator_options& options,
                            const named_tensors& inputs, std::uint64_t run_number) {
  std::vector<tensor> results =
      evaluation{plan, options, run_number}.run_graph(*plan.main, plan.arguments_for(inputs));
  named_tensors outputs;
  for (std::size_t i = 0; i < results.size(); ++i)
    outputs.push_back({plan.main->output_ports()[i].name, std::move(results[i])});
  return outputs;
}

}  // namespace graft::detail
