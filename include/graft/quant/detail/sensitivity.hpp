#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/core/progress.hpp>
#include <graft/quant/detail/reruns.hpp>
#include <graft/quant/detail/watched_model.hpp>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace graft::quant::detail {

/// A weight or an activation, and what rounding would make of it.
struct rounded_value {
  const ir::value* value;
  std::function<tensor(const tensor&)> round;
  bool is_weight = true;  ///< Then `round` is called only once.
  /// The errors of its channels were made to cancel each other, and those of tokens or pixels are independent
  /// instead.
  bool has_cancelling_channels = false;
};

/// Along this axis of a reader's result, each position has elements of the weight to itself.
inline std::int64_t result_channel_axis(const ir::node& reader, const ir::value& weight) {
  if (is_any_of<ops::conv, ops::conv_transpose>(reader)) return 1;
  return is_any_of<ops::matmul, ops::gemm>(reader) && reader.input(0) == &weight ? -2 : -1;
}

/// (gradient · error)², for the error that `rounded` makes in a reader's result. The errors of a weight's
/// channels, and of an activation's elements, are independent, so they are squared apart. That has the same
/// mean as the square of the total, and varies far less.
inline double noise_through(const node_run& run, const tensor& gradient, const rounded_value& site,
                            const tensor& rounded, thread_pool& pool) {
  const ir::node& reader = *run.node;
  std::vector<tensor> operands = run.operands;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (reader.input(i) == site.value) operands[i] = rounded;
  }
  graft::detail::lone_host host{pool};
  const elements<float> moved = invoke(reader.op(), reader.attributes, operands, 1, host)[0].values<float>();
  const elements<float> exact = run.results[0].values<float>();
  const elements<float> g = gradient.values<float>();
  const axis_split split =
      site.is_weight && gradient.rank() >= 2
          ? split_at(gradient.shape(),
                     normalize_axis(result_channel_axis(reader, *site.value), gradient.rank()))
          : axis_split{1, g.size(), 1};
  std::vector<double> by_channel(split.extent);
  std::vector<double> by_place(split.outer * split.inner);
  double apart = 0;
  for (std::size_t outer = 0, i = 0; outer < split.outer; ++outer) {
    for (double& channel : by_channel) {
      for (std::size_t inner = 0; inner < split.inner; ++inner, ++i) {
        const double effect = double{g[i]} * (moved[i] - exact[i]);
        channel += effect;
        by_place[outer * split.inner + inner] += effect;
        apart += effect * effect;
      }
    }
  }
  const auto energy = [](const std::vector<double>& x) {
    return std::inner_product(x.begin(), x.end(), x.begin(), 0.0);
  };
  // What channels cancel at one place, they are taken to cancel in the sum over all places too.
  return energy(by_channel) * (site.has_cancelling_channels && apart > 0 ? energy(by_place) / apart : 1);
}

/// Measures the sites of one model, run after run.
class sensitivity_meter {
 public:
  sensitivity_meter(std::span<const rounded_value> sites, gradients wanted, thread_pool& pool)
      : sites_{sites}, wanted_{wanted}, pool_{&pool}, weights_(sites.size()), noise_(sites.size(), 0.0) {}

  void add(std::size_t i, const node_run& run, const tensor& gradient) {
    const bool is_reached = gradient && run.node->output_count() == 1;
    std::optional<double>& sum = noise_[i];
    if (!is_reached && wanted_ == gradients::exact) sum.reset();
    if (!sum) return;
    const auto place = std::ranges::find(run.node->inputs(), sites_[i].value) - run.node->inputs().begin();
    const tensor& exact = run.operands[to_size(place)];
    if (exact.size() == 0) return;
    const tensor changed = rounded(i, exact);
    if (is_reached) {
      const double noise = noise_through(run, gradient, sites_[i], changed, *pool_);
      // Where the gradient is not finite, the least error may be ruinous.
      *sum += is_finite(noise) || wanted_ == gradients::exact ? noise : 1;
    } else {
      noise_meter own;
      own.add({&exact, 1}, {&changed, 1});
      *sum += own.result().value_or(0);
    }
  }

  [[nodiscard]] std::vector<std::optional<double>> means(std::size_t runs) const {
    std::vector<std::optional<double>> found;
    found.reserve(noise_.size());
    for (const std::optional<double>& sum : noise_) {
      const bool is_measured = sum && is_finite(*sum) && *sum > 0;
      found.push_back(is_measured ? std::optional{*sum / static_cast<double>(runs)} : std::nullopt);
    }
    return found;
  }

  tensor rounded(std::size_t i, const tensor& exact) {
    if (!sites_[i].is_weight) return sites_[i].round(exact);
    if (!weights_[i]) {
      const tensor t = sites_[i].round(exact);
      weights_[i] = graft::detail::copy_tensor(t.type(), t.shape(), t.bytes(), os::allocate_spilled);
    }
    return weights_[i];
  }

 private:
  std::span<const rounded_value> sites_;
  gradients wanted_;
  thread_pool* pool_;
  std::vector<tensor> weights_;
  std::vector<std::optional<double>> noise_;
};

/// For each site, the noise over signal at the float outputs when it alone is rounded: to first order, from
/// one pass there and back for each probe. Where `estimated` gradients do not reach, as in a subgraph, the
/// site's own relative error stands in. Where `exact` ones do not, the rest of the model is run again for
/// each such site, which must be a constant.
///
/// A site that moved nothing, as in a branch that no probe took, gets no figure.
template <class = void>
std::vector<std::optional<double>> output_noise(const model& m, std::span<const rounded_value> sites,
                                                std::span<const named_tensors> probes,
                                                const compare_options& options, gradients wanted) {
  constexpr std::size_t most_reruns = 4;
  const progress_stage stage{"measuring each tensor's sensitivity"};
  std::vector<std::vector<const ir::node*>> readers(sites.size());
  for (std::size_t i = 0; i < sites.size(); ++i) {
    for (const ir::use& use : sites[i].value->uses()) {
      if (!use.user->is_sink()) readers[i].push_back(use.user);
    }
  }
  sensitivity_meter meter{sites, wanted, options.pool != nullptr ? *options.pool : thread_pool::serial()};
  watched_model watched{m, readers, options, wanted, std::bind_front(&sensitivity_meter::add, &meter)};
  for (std::size_t run = 0; run < probes.size(); ++run) {
    stage.reach(run, probes.size());
    watched.run(probes[run], run);
  }
  std::vector<std::optional<double>> noise = meter.means(probes.size());
  if (wanted != gradients::exact || std::ranges::count(noise, std::optional<double>{}) == 0) return noise;

  paused_runs runs{m, probes.first(std::min(probes.size(), most_reruns)), options};
  std::vector<std::pair<std::size_t, std::size_t>> unreached;
  for (std::size_t i = 0; i < sites.size(); ++i) {
    if (!noise[i]) unreached.emplace_back(runs.first_step_reading(*sites[i].value), i);
  }
  std::sort(unreached.begin(), unreached.end());
  for (std::size_t done = 0; done < unreached.size(); ++done) {
    stage.reach(done, unreached.size());
    const std::size_t i = unreached[done].second;
    noise[i] = runs.noise_with(*sites[i].value, meter.rounded(i, sites[i].value->constant()));
  }
  return noise;
}

#ifdef GRAFT_COMPILED
extern template std::vector<std::optional<double>> output_noise<>(const model&,
                                                                  std::span<const rounded_value>,
                                                                  std::span<const named_tensors>,
                                                                  const compare_options&, gradients);
#endif

}  // namespace graft::quant::detail
