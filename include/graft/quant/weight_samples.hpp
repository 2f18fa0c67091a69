#pragma once

#include <graft/core/progress.hpp>
#include <graft/measure/carry.hpp>
#include <graft/measure/compare_options.hpp>
#include <graft/quant/input_statistics.hpp>
#include <graft/quant/sample_set.hpp>
#include <graft/quant/watched_model.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace graft::quant {

/// Rounding does far better on the samples that it was fitted to than on any others, so those must not judge
/// it. Too few samples cannot serve both ends, and all go to the check.
struct fitting_split {
  static constexpr std::size_t least_samples = 8;

  explicit fitting_split(const compare_options& given) : all{given}, judging{given} {
    if (!given.samples) return;
    const sample_split parts = split_samples(sample_set{given});
    if (parts.distinct < least_samples) return;
    calibration = parts.calibration;
    judging = parts.held_out->members();
  }

  compare_options all;
  std::optional<sample_set> calibration;
  compare_options judging;  ///< The samples that are not for calibration.
};

/// What the samples say of a model's weights.
struct weight_samples {
  std::vector<weights::input_model> inputs = {};  ///< One for each weight.
  /// Some runs that are not in the moments, with any carried state filled in.
  std::vector<named_tensors> probes = {};
};

/// Runs the model once on each sample. Most go into the moments, and the others tune their damping. The
/// weights are from a survey of the model.
template <class = void>
weight_samples sample_weights(const model& m, std::span<const weights::stored_tensor> stored,
                              const sample_set& calibration, gradients wanted) {
  enum class role : std::uint8_t { fitting, tuning, none };
  constexpr std::size_t most_probes = 32;
  const compare_options& options = calibration.options();
  thread_pool& pool = calibration.pool();
  const sample_set fitting = split_samples(calibration, 1).calibration;
  std::vector<role> roles;
  for (const sample_source::reader read = options.samples.read(); const std::optional<sample> next = read();)
    roles.push_back(fitting.has(*next) ? role::fitting : calibration.has(*next) ? role::tuning : role::none);
  const auto count = [&](role part) { return to_size(std::count(roles.begin(), roles.end(), part)); };
  std::vector<input_statistics> statistics;
  for (const weights::stored_tensor& weight : stored)
    statistics.emplace_back(weight, count(role::fitting), count(role::tuning));

  std::size_t run = 0;
  const auto gather = [&](std::size_t weight, const detail::node_run& reader, const tensor& gradient) {
    if (roles[run] != role::none)
      statistics[weight].add({*reader.node, reader.operands, gradient, roles[run] == role::tuning}, pool);
  };
  detail::watched_model running{m, stored, options, wanted, gather};
  carried_state state{interface_of(m), options.carries};
  weight_samples result;
  constexpr double fitting_from = 0.75;  // Of the progress.
  const progress_stage stage{"measuring each weight's inputs"};
  const sample_source::reader read = options.samples.read();
  for (std::optional<sample> next = read(); next; next = read(), ++run) {
    stage.reach(fitting_from * static_cast<double>(run) / static_cast<double>(roles.size()));
    if (roles.at(run) == role::none && options.carries.empty()) continue;
    const named_tensors inputs = state.inputs_for(*next);
    if (roles[run] == role::tuning && result.probes.size() < most_probes) result.probes.push_back(inputs);
    try {
      state.keep(running.run(inputs, run));
    } catch (const error& e) {
      throw error{{}, e.node(), text(e.cause(), ", on ", next->origin)};
    }
  }
  for (input_statistics& each : statistics) {
    stage.reach(fitting_from + (1 - fitting_from) * static_cast<double>(result.inputs.size()) /
                                   static_cast<double>(stored.size()));
    result.inputs.push_back(std::move(each).finish(pool));
  }
  return result;
}

#ifdef GRAFT_COMPILED
extern template weight_samples sample_weights<>(const model&, std::span<const weights::stored_tensor>,
                                                const sample_set&, gradients);
#endif

}  // namespace graft::quant
