#pragma once

#include <graft/measure/verdict.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace graft::quant::detail {

/// Samples differ by about 2 dB, so a figure from a few is uncertain. A search clears its bound by this much,
/// or it would stop just where chance flatters it.
inline double sampling_margin(const comparison& found) {
  return 2 / std::sqrt(static_cast<double>(std::max<std::size_t>(found.runs.count, 1)));
}

/// The verdict on a model that may be written. A failure is an error, and so is a bound that the comparison
/// says nothing of. `min_sqnr` is the user's own, and 0 is no bound. `setting` goes in front of each reason.
inline verdict accept_lossy(const comparison& moved, std::optional<double> min_sqnr,
                            std::string_view setting = {}) {
  verdict found = judge_lossy(moved, min_sqnr);
  if (found.failed()) {
    const bool is_only_ruined = !min_sqnr && !judge_lossy(moved, 0).failed();
    fail(setting, found.failures[0], is_only_ruined ? ". A minimum SQNR of 0 accepts that" : "");
  }
  if (min_sqnr.value_or(0) != 0) {
    require(moved.obstacle.empty(), "the minimum SQNR cannot be checked: ", moved.obstacle);
    require(moved.worst_sqnr().has_value(),
            "the minimum SQNR cannot be checked: no output had floats to compare");
  }
  for (std::string& warning : found.warnings) warning.insert(0, setting);
  return found;
}

}  // namespace graft::quant::detail
