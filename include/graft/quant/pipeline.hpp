#pragma once

#include <graft/ir/model.hpp>
#include <graft/measure/compare_options.hpp>
#include <graft/quant/calibrators.hpp>
#include <graft/quant/config.hpp>
#include <graft/quant/report.hpp>
#include <graft/quant/statistics.hpp>
#include <graft/weights/report.hpp>
#include <graft/weights/rule.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace graft::quant {

/// For the static mode.
struct settings {
  activation_format format = {};
  /// By default the best on the samples of `min_max`, with or without headroom, and `least_error`.
  std::optional<calibrator> ranges = std::nullopt;
  /// Gathered earlier, to use instead of a first pass over the samples.
  std::shared_ptr<const statistics> gathered = nullptr;
  /// Each of these three needs samples, and is kept only if it brings the outputs closer.
  bool equalize = true;
  bool smooth = true;
  bool correct_biases = true;
  /// Stops at FakeQuantize nodes.
  bool simulate = false;
  /// Sees the model after "partition", "annotate", "calibrate" and "realize".
  std::function<void(std::string_view stage, const model&)> on_stage = {};
};

namespace detail {

struct request {
  const model& original;
  const config& how;
  const settings& with;
  std::span<const weights::weight_rule> weight_rules;
  compare_options data;
  /// Tensors are left in float until the outputs reach this many dB.
  std::optional<double> goal;
  /// Whether missing the goal is an error. Otherwise the best model that was tried stands.
  bool is_bound;
  bool check;
};

struct result {
  model quantized;
  report activations = {};
  std::vector<weights::tensor_report> other_weights = {};
  std::optional<comparison> moved = std::nullopt;
  std::optional<comparison> moved_when_fused = std::nullopt;
};

/// `rewritten` is the original after the rewrite rules.
template <class = void>
result quantize_activations(model rewritten, const request& asked);

template <class = void>
statistics gather(model rewritten, const request& asked, shard part);

#ifdef GRAFT_COMPILED
extern template result quantize_activations<>(model, const request&);
extern template statistics gather<>(model, const request&, shard);
#endif

}  // namespace detail
}  // namespace graft::quant

#ifndef GRAFT_COMPILED
#include <graft/quant/detail/job.hpp>
#endif
