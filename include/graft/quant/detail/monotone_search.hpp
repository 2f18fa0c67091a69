#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/core/numeric.hpp>
#include <graft/core/progress.hpp>

#include <algorithm>
#include <optional>

namespace graft::quant::detail {

/// Looks for an x at which a costly function, which falls on the whole, lies in a window.
struct monotone_search {
  double least_x;
  double most_x;
  double least_y;
  double most_y;
  double fall;  ///< About how much y falls for a unit of x.
  int most_trials;

  /// Goes by secants, and halves where those leave the bracket. The caller keeps whichever trial suits it.
  void run(double x, function_ref<double(double)> y_at) const {
    struct point {
      double x;
      double y;
    };
    std::optional<point> last;
    std::optional<double> too_small;
    std::optional<double> too_large;
    x = std::clamp(x, least_x, most_x);
    const progress_stage stage{"searching for the step"};
    for (int trial = 0; trial < most_trials; ++trial) {
      stage.reach(to_size(trial), to_size(most_trials));
      const double y = y_at(x);
      if (y >= least_y && y <= most_y) return;
      (y > most_y ? too_small : too_large) = x;

      const double secant = last ? (last->y - y) / (x - last->x) : fall;
      const double slope = is_finite(secant) ? std::clamp(secant, fall / 64, fall * 4) : fall;
      const double widest_leap = 4 << std::min(trial, 8);
      const double leap = std::clamp((y - (least_y + most_y) / 2) / slope, -widest_leap, widest_leap);
      last = point{x, y};
      // The last trials go to the end of the range, which then is the nearest that can be had.
      const bool bracketed = too_small && too_large;
      x = std::clamp(!bracketed && trial >= most_trials / 2 ? x + leap * 1e9 : x + leap, least_x, most_x);
      if (bracketed && (x <= *too_small || x >= *too_large || (trial > 4 && trial % 2 == 1)))
        x = (*too_small + *too_large) / 2;
      if (x == last->x) return;
    }
  }
};

}  // namespace graft::quant::detail
