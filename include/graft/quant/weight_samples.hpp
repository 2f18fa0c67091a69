#pragma once

#include <graft/core/progress.hpp>
#include <graft/measure/carry.hpp>
#include <graft/measure/compare_options.hpp>
#include <graft/quant/input_statistics.hpp>
#include <graft/quant/watched_model.hpp>

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace graft::quant {

/// What the samples say of a model's weights.
///
/// Error feedback does better on the samples that it was fitted to than on any others. So every eighth is
/// held out, if there are that many, and whatever judges the result runs on those.
struct weight_samples {
  std::vector<weights::input_model> inputs = {};  ///< One for each weight.
  std::vector<named_tensors> probes = {};         ///< Some runs, with any carried state filled in.
  /// None if there are too few samples, or if state is carried, which needs its streams whole.
  std::optional<compare_options> held_out = std::nullopt;
};

namespace detail {

inline constexpr std::size_t hold_out_period = 8;
inline constexpr std::size_t most_probes = 32;

constexpr bool is_held_out(std::size_t run) { return run % hold_out_period == hold_out_period - 1; }

inline sample_source held_out_part(const sample_source& all) {
  return sample_source{[all]() -> sample_source::reader {
    return [read = all.read(), run = std::size_t{0}]() mutable {
      std::optional<sample> next = read();
      while (next && !is_held_out(run++)) next = read();
      return next;
    };
  }};
}

inline std::size_t count_runs(const sample_source& samples) {
  std::size_t count = 0;
  for (const sample_source::reader read = samples.read(); read();) ++count;
  return count;
}

}  // namespace detail

/// Runs the model once on each sample. The weights are from a survey of it.
template <class = void>
weight_samples sample_weights(const model& m, std::span<const weights::stored_tensor> stored,
                              const compare_options& options, gradients wanted) {
  thread_pool& pool = options.pool != nullptr ? *options.pool : thread_pool::serial();
  const std::size_t runs = detail::count_runs(options.samples);
  require(runs > 0, "there are no samples");
  const std::size_t held = runs / detail::hold_out_period;
  std::vector<input_statistics> statistics;
  for (const weights::stored_tensor& weight : stored) statistics.emplace_back(weight, runs - held, held);

  std::size_t run = 0;
  const auto gather = [&](std::size_t weight, const detail::node_run& reader, const tensor& gradient) {
    statistics[weight].add({*reader.node, reader.operands, gradient, detail::is_held_out(run)}, pool);
  };
  detail::watched_model running{m, stored, options, wanted, gather};
  carried_state state{interface_of(m), options.carries};
  weight_samples result;
  constexpr double fitting_from = 0.75;  // Of the progress.
  const progress_stage stage{"measuring each weight's inputs"};
  const sample_source::reader read = options.samples.read();
  for (std::optional<sample> next = read(); next; next = read(), ++run) {
    stage.reach(fitting_from * static_cast<double>(run) / static_cast<double>(runs));
    const named_tensors inputs = state.inputs_for(*next);
    if ((held == 0 || detail::is_held_out(run)) && result.probes.size() < detail::most_probes)
      result.probes.push_back(inputs);
    try {
      state.keep(running.run(inputs, run));
    } catch (const error& e) {
      throw error{{}, e.node(), text(e.cause(), ", on ", next->origin)};
    }
  }
  if (held > 0 && options.carries.empty())
    result.held_out.emplace(options).samples = detail::held_out_part(options.samples);
  for (input_statistics& each : statistics) {
    stage.reach(fitting_from + (1 - fitting_from) * static_cast<double>(result.inputs.size()) /
                                   static_cast<double>(stored.size()));
    result.inputs.push_back(std::move(each).finish(pool));
  }
  return result;
}

#ifdef GRAFT_COMPILED
extern template weight_samples sample_weights<>(const model&, std::span<const weights::stored_tensor>,
                                                const compare_options&, gradients);
#endif

}  // namespace graft::quant
