#pragma once

#include <graft/core/readable_size.hpp>
#include <graft/lower/runnable.hpp>
#include <graft/measure/compare.hpp>
#include <graft/quant/compressed_model.hpp>
#include <graft/quant/detail/acceptance.hpp>
#include <graft/quant/monotone_search.hpp>
#include <graft/quant/step_allocation.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <optional>
#include <span>
#include <utility>

namespace graft::quant::detail {

/// Finds the coarseness at which a program has a given size, or a given SQNR.
class goal_search {
 public:
  goal_search(const compressed_model& target, const step_allocation& steps, diagnostic_sink progress)
      : target_{&target}, steps_{&steps}, progress_{std::move(progress)} {}

  struct result {
    compressed_candidate candidate;
    double coarseness;
    double reached;
  };

  /// The candidate whose ratio is nearest. It stops early at one that is a little over.
  [[nodiscard]] result for_ratio(double ratio, std::size_t bytes_before, std::size_t other_bytes) const {
    const double bytes = static_cast<double>(bytes_before) / ratio;
    const double bits_per_byte = 8 / steps_->elements();
    const auto [finest, coarsest] = steps_->range();
    const monotone_search search{finest, coarsest,   bytes / 1.009 * bits_per_byte, bytes * bits_per_byte,
                                 0.9,    most_trials};
    std::optional<result> best;
    search.run(steps_->coarseness_for_bytes(bytes - static_cast<double>(other_bytes)),
               [&](double coarseness) {
                 compressed_candidate made = candidate(coarseness);
                 const auto size = static_cast<double>(made.bytes);
                 const double reached = static_cast<double>(bytes_before) / size;
                 note(text("tried a ratio of ", graft::detail::with_decimals(reached, 2)));
                 const auto miss = [&](double other) { return std::abs(other / ratio - 1.0001); };
                 if (!best || miss(reached) < miss(best->reached))
                   best = {std::move(made), coarseness, reached};
                 return size * bits_per_byte;
               });
    return std::move(best).value();
  }

  /// The smallest candidate that meets the SQNR on each set of samples, or else the one that comes nearest.
  [[nodiscard]] result for_sqnr(double decibels, std::span<baseline> judges, double start) const {
    constexpr double slack = 0.3;
    const auto [finest, coarsest] = steps_->range();
    const monotone_search search{finest, coarsest, decibels, decibels + slack, 6.02, most_trials};
    std::optional<result> best;
    search.run(start, [&](double coarseness) {
      compressed_candidate made = candidate(coarseness);
      double reached = std::numeric_limits<double>::infinity();
      for (baseline& before : judges) reached = std::min(reached, sqnr_of(before, made));
      note(text("tried ", readable_size(made.bytes), ", at ", graft::detail::decibels(reached)));
      if (!best || (best->reached < decibels ? reached > best->reached
                                             : reached >= decibels && made.bytes < best->candidate.bytes))
        best = {std::move(made), coarseness, reached};
      return reached;
    });
    return std::move(best).value();
  }

  /// That of the worst output, less a margin. A run that breaks, changes a shape or is no longer finite has
  /// none.
  static double sqnr_of(baseline& before, const compressed_candidate& made) {
    const comparison moved = before.compare(as_runnable(made.compiled));
    constexpr double none = -std::numeric_limits<double>::infinity();
    require(moved.obstacle.empty(), "the minimum SQNR cannot be checked: ", moved.obstacle);
    if (judge_lossy(moved, none).failed()) return none;
    const std::optional<double> worst = moved.worst_sqnr();
    if (!worst) fail("a minimum SQNR needs an output of floats");
    return *worst - sampling_margin(moved);
  }

 private:
  static constexpr int most_trials = 14;

  [[nodiscard]] compressed_candidate candidate(double coarseness) const {
    return target_->compile([&](std::size_t i) { return steps_->compress(i, coarseness); });
  }

  void note(std::string message) const {
    emit(progress_, {severity::note, "compressing", std::move(message)});
  }

  const compressed_model* target_;
  const step_allocation* steps_;
  diagnostic_sink progress_;
};

}  // namespace graft::quant::detail
