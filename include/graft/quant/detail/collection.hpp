#pragma once

#include <graft/quant/collect.hpp>
#include <graft/quant/detail/probes.hpp>
#include <graft/simd/detail/channel_fold.hpp>
#include <graft/simd/detail/channel_rounding.hpp>
#include <graft/simd/min_max.hpp>
#include <graft/simd/rounding.hpp>

#include <algorithm>
#include <limits>
#include <memory>
#include <vector>

namespace graft::quant {
namespace detail {

inline exact_sum saturated(double x) {
  constexpr double largest = std::numeric_limits<float>::max();
  return exact_sum::of(static_cast<float>(is_nan(x) ? 0 : std::clamp(x, -largest, largest)));
}

inline void observe(const tensor& seen, channel_layout layout, tensor_statistics& into) {
  if (seen.size() == 0) return;
  using is = simd::detail::extreme_statistics;
  thread_pool& alone = thread_pool::serial();
  const elements<float> values = seen.values<float>();
  const simd::float_view view{std::span<const float>{values}};
  const axis_split split = layout.split(seen);
  const simd::detail::channel_totals totals = simd::detail::fold_channels(
      simd::detail::active<simd::detail::channel_kernels>().extremes, {view, split}, alone);
  const bool suspect =
      std::any_of(totals[is::sum].begin(), totals[is::sum].end(), [](double s) { return !is_finite(s); });
  if (suspect && !simd::min_max(view, split, alone).finite) return static_cast<void>(++into.non_finite_runs);

  std::vector<float> peaks(split.extent);
  for (std::size_t c = 0; c < peaks.size(); ++c)
    peaks[c] = simd::detail::usable_scale(std::max(-totals[is::min][c], totals[is::max][c]), 1);
  const std::vector<simd::channel_error> energies = simd::rounding_error(view, split, {peaks}, alone);

  range whole;
  for (std::size_t c = 0; c < peaks.size(); ++c) {
    const range own{static_cast<float>(totals[is::min][c]), static_cast<float>(totals[is::max][c])};
    into.channels[c].merge({own, saturated(totals[is::sum][c]), saturated(energies[c].signal)});
    whole = {std::min(whole.low, own.low), std::max(whole.high, own.high)};
  }
  into.values.add(values, whole);
}

/// The statistics of what `activation` is a reshaping of, if that has the same channels.
inline const tensor_statistics* before_reshaping(const quantizer& activation, const statistics& seen) {
  const value_info& info = activation.source().info;
  const channel_layout layout = layout_of(activation);
  const ir::value* v = &activation.source();
  while (info.rank() >= 2U && v->producer() != nullptr &&
         (v->producer()->is<ops::reshape>() || quantizer::of(v))) {
    v = v->producer()->input(0);
    const auto known = seen.tensors.find(v->name);
    if (known == seen.tensors.end() || v->info.rank() != info.rank()) continue;
    const std::size_t axis = layout.axis(*info.rank());
    if (known->second.channels.size() == layout.count && same((*v->info.shape)[axis], (*info.shape)[axis]))
      return &known->second;
  }
  return nullptr;
}

/// Statistics that were gathered with the names of axes trusted, as Graft 0.1.0 always did, lack the results
/// of Reshapes that the rules then removed. Those hold the same values as their operands.
inline std::shared_ptr<const statistics> completed(std::shared_ptr<const statistics> gathered,
                                                   const model& partitioned) {
  model inferred = inferred_copy(partitioned);
  std::shared_ptr<statistics> more;
  for (const quantizer& q : quantizer::all_in(inferred.graph())) {
    if (q.is_weight() || gathered->tensors.contains(q.name())) continue;
    if (const tensor_statistics* twin = before_reshaping(q, *gathered)) {
      if (!more) more = std::make_shared<statistics>(*gathered);
      more->tensors.emplace(q.name(), *twin);
    }
  }
  if (more) return more;
  return gathered;
}

}  // namespace detail

template <class>
statistics collect(const model& partitioned, const sample_set& samples) {
  struct probe {
    std::size_t output;
    detail::channel_layout layout;
    tensor_statistics* into;
  };
  model probed = detail::inferred_copy(partitioned);
  statistics found;
  std::vector<probe> probes;
  const auto watch = [&](const std::string& name, ir::value& v, detail::channel_layout layout) {
    const auto [entry, is_new] = found.tensors.try_emplace(name);
    if (!is_new) return;
    entry->second.channels.resize(layout.count);
    probes.push_back({detail::add_probe(v), layout, &entry->second});
  };

  const std::vector<quantizer> all = quantizer::all_in(probed.graph());
  for (const quantizer& q : all) {
    if (!q.is_weight()) watch(q.name(), q.source(), detail::layout_of(q));
  }
  for (const quantizer& q : all) {
    for (ir::value* part : detail::joined_parts(q)) watch(part->name, *part, {});
  }
  for (const quantizer& q : all) q.remove();

  samples.run("calibrating", std::move(probed),
              [&](const named_tensors& /*inputs*/, const named_tensors& outputs) {
                ++found.samples;
                samples.pool().for_each(probes.size(), [&](std::size_t i) {
                  detail::observe(outputs[probes[i].output].value, probes[i].layout, *probes[i].into);
                });
              });
  return found;
}

}  // namespace graft::quant
