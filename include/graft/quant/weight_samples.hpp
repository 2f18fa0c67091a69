#pragma once

#include <graft/core/progress.hpp>
#include <graft/ir/evaluator.hpp>
#include <graft/measure/carry.hpp>
#include <graft/measure/compare_options.hpp>
#include <graft/quant/input_statistics.hpp>

#include <cstddef>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

namespace graft::quant {

/// What the samples say of a model's weights.
///
/// Error feedback does better on the samples that it was fitted to than on any others. So every eighth is
/// held out, if there are that many, and whatever judges the result runs on those.
struct weight_samples {
  std::vector<weights::input_model> inputs = {};  ///< One for each weight.
  std::vector<named_tensors> probes = {};         ///< A few runs, with any carried state filled in.
  /// None if there are too few samples, or if state is carried, which needs its streams whole.
  std::optional<compare_options> held_out = std::nullopt;
};

namespace detail {

inline constexpr std::size_t hold_out_period = 8;
inline constexpr std::size_t most_probes = 4;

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
                              const compare_options& options) {
  thread_pool& pool = options.pool != nullptr ? *options.pool : thread_pool::serial();
  const std::size_t runs = detail::count_runs(options.samples);
  require(runs > 0, "there are no samples");
  const std::size_t held = runs / detail::hold_out_period;
  std::vector<input_statistics> statistics;
  std::unordered_map<const ir::node*, std::vector<std::size_t>> read_by;
  for (const weights::stored_tensor& weight : stored) {
    for (const weights::reading& use : weight.readings) {
      std::vector<std::size_t>& known = read_by[use.reader];
      if (known.empty() || known.back() != statistics.size()) known.push_back(statistics.size());
    }
    statistics.emplace_back(weight, runs - held);
  }

  std::size_t run = 0;
  evaluator_options how{.pool = &pool, .seed = options.seed};
  how.on_operands = [&](const ir::node& n, std::span<tensor> operands) {
    const auto found = read_by.find(&n);
    if (found == read_by.end() || detail::is_held_out(run)) return;
    for (const std::size_t weight : found->second) statistics[weight].add(n, operands, pool);
  };
  const evaluator running{m, std::move(how)};
  carried_state state{interface_of(m), options.carries};
  weight_samples result;
  const progress_stage stage{"measuring each weight's inputs"};
  const sample_source::reader read = options.samples.read();
  for (std::optional<sample> next = read(); next; next = read(), ++run) {
    stage.reach(run, runs);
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
  for (input_statistics& each : statistics) result.inputs.push_back(std::move(each).finish(pool));
  return result;
}

#ifdef GRAFT_COMPILED
extern template weight_samples sample_weights<>(const model&, std::span<const weights::stored_tensor>,
                                                const compare_options&);
#endif

}  // namespace graft::quant
