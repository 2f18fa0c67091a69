#pragma once

#include <graft/core/progress.hpp>
#include <graft/measure/compare_options.hpp>
#include <graft/ops/carry.hpp>
#include <graft/quant/detail/data_set.hpp>
#include <graft/quant/detail/input_statistics.hpp>
#include <graft/quant/detail/watched_model.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace graft::quant::detail {

/// What the samples say of a model's weights.
struct weight_statistics {
  std::vector<weights::detail::hessian> hessians = {};  ///< One for each weight.
  /// Some runs that are not in the Hessians, with any carried state filled in.
  std::vector<named_tensors> probes = {};
};

/// Runs the model once on each sample. Most go into the Hessians, and the others tune their damping. The
/// weights are from a survey of the model.
template <class = void>
weight_statistics gather_hessians(const model& m, std::span<const weights::stored_tensor> stored,
                                  const data_set::folds& parts, gradients wanted, bool is_two_sided) {
  enum class role : std::uint8_t { fitting, tuning, none };
  constexpr std::size_t most_probes = 32;
  const compare_options& options = parts.fitting.options();
  thread_pool& pool = parts.fitting.pool();
  const auto& [fitting, tuning] = parts;
  std::vector<role> roles;
  for (const sample_source::reader read = options.samples.read(); const std::optional<sample> next = read();)
    roles.push_back(fitting.has(*next) ? role::fitting : tuning.has(*next) ? role::tuning : role::none);
  const auto count = [&](role part) { return to_size(std::count(roles.begin(), roles.end(), part)); };
  std::vector<input_statistics> statistics;
  std::vector<std::vector<const ir::node*>> readers(stored.size());
  for (const weights::stored_tensor& weight : stored) {
    for (const weights::reading& use : weight.readings) readers[statistics.size()].push_back(use.reader);
    statistics.emplace_back(weight, count(role::fitting), count(role::tuning), is_two_sided);
  }

  std::size_t run = 0;
  const auto gather = [&](std::size_t weight, const node_run& reader, const tensor& gradient) {
    if (roles[run] != role::none)
      statistics[weight].add({*reader.node, reader.operands, gradient, roles[run] == role::tuning}, pool);
  };
  watched_model running{m, readers, options, wanted, gather};
  carried_state state{interface_of(m), options.carries};
  weight_statistics result;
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
      throw error{{}, e.node(), text(e.cause(), ", on ", next->origin)}.of_kind(fault::samples);
    }
  }
  for (input_statistics& each : statistics) {
    stage.reach(fitting_from + (1 - fitting_from) * static_cast<double>(result.hessians.size()) /
                                   static_cast<double>(stored.size()));
    result.hessians.push_back(std::move(each).finish(pool));
  }
  return result;
}

#ifdef GRAFT_COMPILED
extern template weight_statistics gather_hessians<>(const model&, std::span<const weights::stored_tensor>,
                                                    const data_set::folds&, gradients, bool);
#endif

}  // namespace graft::quant::detail
