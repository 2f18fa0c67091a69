#pragma once

#include <graft/ir/model.hpp>
#include <graft/quant/calibrators.hpp>
#include <graft/quant/format.hpp>
#include <graft/quant/statistics.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <string_view>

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

}  // namespace graft::quant
