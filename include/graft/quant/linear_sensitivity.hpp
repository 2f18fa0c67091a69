#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/core/progress.hpp>
#include <graft/measure/compare_options.hpp>
#include <graft/quant/watched_model.hpp>
#include <graft/weights/survey.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace graft::quant {
namespace detail {

/// The axis of a reader's result along which each position has elements of the weight to itself.
inline std::optional<std::int64_t> channel_axis(const ir::node& reader, const ir::value& weight) {
  if (std::count(reader.inputs().begin(), reader.inputs().end(), &weight) != 1) return std::nullopt;
  if (is_any_of<ops::conv, ops::conv_transpose>(reader)) return 1;
  if (is_any_of<ops::matmul, ops::gemm>(reader)) return reader.input(0) == &weight ? -2 : -1;
  if (reader.is<ops::gather>()) return -1;
  return std::nullopt;
}

inline bool has_only_readers(const weights::stored_tensor& weight) {
  const std::span<const ir::use> uses = weight.value->uses();
  return std::all_of(uses.begin(), uses.end(), [&](const ir::use& use) {
    return std::any_of(weight.readings.begin(), weight.readings.end(),
                       [&](const weights::reading& known) { return known.reader == use.user; });
  });
}

/// The errors of different channels are unrelated, so their effects are squared apart. That has the same mean
/// as the square of the total, and varies far less.
inline std::optional<double> noise_through(const node_run& run, const tensor& gradient,
                                           const ir::value& weight, const tensor& changed,
                                           thread_pool& pool) {
  const ir::node& reader = *run.node;
  const std::optional<std::int64_t> axis = channel_axis(reader, weight);
  if (!axis || gradient.rank() < 2) return std::nullopt;
  std::vector<tensor> operands = run.operands;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (reader.input(i) == &weight) operands[i] = changed;
  }
  graft::detail::lone_host host{pool};
  const elements<float> moved = invoke(reader.op(), reader.attributes, operands, 1, host)[0].values<float>();
  const elements<float> exact = run.results[0].values<float>();
  const elements<float> g = gradient.values<float>();
  const axis_split split = split_at(gradient.shape(), normalize_axis(*axis, gradient.rank()));
  std::vector<double> effects(split.extent);
  for (std::size_t i = 0; i < g.size();) {
    for (double& effect : effects) {
      for (const std::size_t end = i + split.inner; i < end; ++i)
        effect += double{g[i]} * (moved[i] - exact[i]);
    }
  }
  double noise = 0;
  for (const double effect : effects) noise += effect * effect;
  return noise;
}

}  // namespace detail

/// Like `output_noise`, but to first order, and for all weights in one pass there and back. There is no
/// figure for a weight that the gradients do not reach through all of its uses.
template <class = void>
std::vector<std::optional<double>> linear_output_noise(const model& m,
                                                       std::span<const weights::stored_tensor> stored,
                                                       function_ref<tensor(std::size_t)> changed,
                                                       std::span<const named_tensors> probes,
                                                       const compare_options& options) {
  thread_pool& pool = options.pool != nullptr ? *options.pool : thread_pool::serial();
  const progress_stage stage{"measuring what each weight does"};
  std::vector<tensor> replacements(stored.size());
  std::vector<std::optional<double>> noise(stored.size(), 0.0);
  const auto measure = [&](std::size_t i, const detail::node_run& run, const tensor& gradient) {
    if (!gradient || !detail::has_only_readers(stored[i])) noise[i].reset();
    if (!noise[i]) return;
    if (!replacements[i]) replacements[i] = changed(i);
    const std::optional<double> part =
        detail::noise_through(run, gradient, *stored[i].value, replacements[i], pool);
    noise[i] = part ? std::optional{*noise[i] + *part / static_cast<double>(probes.size())} : std::nullopt;
  };
  detail::watched_model watched{m, stored, options, gradients::followed, measure};
  for (std::size_t run = 0; run < probes.size(); ++run) {
    stage.reach(run, probes.size());
    watched.run(probes[run], run);
  }
  for (std::optional<double>& each : noise) {
    if (each && !(is_finite(*each) && *each > 0)) each.reset();
  }
  return noise;
}

#ifdef GRAFT_COMPILED
extern template std::vector<std::optional<double>> linear_output_noise<>(
    const model&, std::span<const weights::stored_tensor>, function_ref<tensor(std::size_t)>,
    std::span<const named_tensors>, const compare_options&);
#endif

}  // namespace graft::quant
