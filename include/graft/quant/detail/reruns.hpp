#pragma once

#include <graft/ir/detail/evaluation.hpp>
#include <graft/ir/evaluator.hpp>
#include <graft/measure/compare_options.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

// Finite differences, for the weights that gradients do not reach.
namespace graft::quant::detail {

/// Noise over signal, added up over the float outputs, each pooled over the runs.
class noise_meter {
 public:
  void add(std::span<const tensor> exact, std::span<const tensor> moved) {
    outputs_.resize(exact.size());
    for (std::size_t i = 0; i < exact.size(); ++i) {
      require(exact[i].shape() == moved[i].shape(), "an output changed its shape");
      if (!is_float(exact[i].type())) continue;
      const elements<float> a = exact[i].values<float>();
      const elements<float> b = moved[i].values<float>();
      for (std::size_t j = 0; j < a.size(); ++j) {
        if (!is_finite(a[j])) continue;
        const double value = a[j];
        outputs_[i].signal += value * value;
        outputs_[i].noise += (value - b[j]) * (value - b[j]);
      }
    }
  }

  [[nodiscard]] std::optional<double> result() const {
    double sum = 0;
    for (const energies& output : outputs_) sum += output.signal > 0 ? output.noise / output.signal : 0;
    return is_finite(sum) && sum > 0 ? std::optional{sum} : std::nullopt;
  }

 private:
  struct energies {
    double signal = 0;
    double noise = 0;
  };
  std::vector<energies> outputs_;
};

/// Runs that wait in front of a weight's first reader, so that trying a change costs only the rest of a run.
class paused_runs {
 public:
  paused_runs(const model& m, std::span<const named_tensors> probes, const compare_options& options)
      : plan_{graft::detail::plan_evaluation(m)},
        steps_{plan_->schedules.at(plan_->main).steps},
        how_{.pool = options.pool, .seed = options.seed} {
    how_.on_operands = [this](const ir::node& n, std::span<tensor> operands) {
      for (std::size_t i = 0; changed_ != nullptr && i < operands.size(); ++i) {
        if (n.input(i) == changed_) operands[i] = replacement_;
      }
    };
    for (std::size_t i = 0; i < steps_.size(); ++i) places_[steps_[i].node] = i;
    for (const named_tensors& inputs : probes) {
      std::vector<tensor> arguments;
      name_index by_name{inputs};
      for (const ir::value* input : plan_->main->inputs()) {
        const named_tensor* given = by_name.find(input->name, arguments.size());
        arguments.push_back(given != nullptr ? given->value : input->declared->default_value);
      }
      runs_.emplace_back(*plan_, how_, runs_.size()).enter(*plan_->main, std::move(arguments));
      exact_.push_back(finish(runs_.back()));
    }
  }
  paused_runs(const paused_runs&) = delete;
  paused_runs& operator=(const paused_runs&) = delete;
  ~paused_runs() = default;

  [[nodiscard]] std::size_t first_step_reading(const ir::value& weight) const {
    std::size_t first = steps_.size();
    for (const ir::use& use : weight.uses()) {
      const ir::node* outermost = use.user;
      while (outermost->owner().parent() != nullptr) outermost = outermost->owner().parent();
      if (const auto found = places_.find(outermost); found != places_.end())
        first = std::min(first, found->second);
    }
    return first;
  }

  /// Weights have to come in the order of their first steps. Nothing if no output moved, or a run broke.
  std::optional<double> noise_with(const ir::value& weight, tensor replacement) {
    const std::size_t first = first_step_reading(weight);
    changed_ = nullptr;
    for (graft::detail::evaluation& run : runs_) run.run_steps(steps_.subspan(done_, first - done_));
    done_ = first;
    changed_ = &weight;
    replacement_ = std::move(replacement);
    noise_meter meter;
    try {
      for (std::size_t i = 0; i < runs_.size(); ++i) meter.add(exact_[i], finish(runs_[i]));
    } catch (const error&) {  // The same runs went through before, so it is the change that breaks them.
      return std::nullopt;
    }
    return meter.result();
  }

 private:
  [[nodiscard]] std::vector<tensor> finish(graft::detail::evaluation copy) const {
    copy.run_steps(steps_.subspan(done_));
    return copy.leave(*plan_->main);
  }

  std::shared_ptr<const graft::detail::evaluation_plan> plan_;
  std::span<const graft::detail::evaluation_schedule::step> steps_;
  std::unordered_map<const ir::node*, std::size_t> places_;
  evaluator_options how_;
  std::vector<graft::detail::evaluation> runs_;
  std::vector<std::vector<tensor>> exact_;
  std::size_t done_ = 0;
  const ir::value* changed_ = nullptr;
  tensor replacement_;
};

}  // namespace graft::quant::detail
