#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/pattern/detail/testing/choices.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

namespace graft::pattern::detail::testing {

/// A trial that fails.
struct failing_tape {
  tape made;
  std::size_t size = 0;  ///< Of its graph.
};

/// Edits the choices of a failing trial for as long as that gives a simpler trial that fails too.
class shrinker {
 public:
  /// Builds and runs a trial. Returns nothing unless it fails.
  using replay = function_ref<std::optional<failing_tape>(const tape&)>;

  shrinker(failing_tape start, replay run) : best_{std::move(start)}, run_{run} {}

  tape shrink() && {
    for (std::size_t before = SIZE_MAX; before != improvements_;) {
      before = improvements_;
      const tape places = best_.made;
      // Shapes and structure are short lists, and once they are small, so are the long lists of elements.
      for (const bool is_short : {true, false}) {
        for (const auto& [place, list] : places) {
          if ((list.size() <= short_list) == is_short) simplify(place);
        }
      }
    }
    return std::move(best_.made);
  }

 private:
  static constexpr std::size_t most_replays = 5000;
  static constexpr std::size_t short_list = 24;

  /// Falls with each improvement, so shrinking ends.
  static std::array<std::size_t, 3> complexity(const failing_tape& trial) {
    std::array<std::size_t, 3> measure{trial.size, 0, 0};
    for (const auto& [place, list] : trial.made) {
      for (std::size_t i = 0; i < list.size(); ++i) {
        measure[1] += list[i];
        measure[2] += list[i] * i;
      }
    }
    return measure;
  }

  void simplify(std::uint64_t place) {
    const auto length = [&] { return best_.made.contains(place) ? best_.made[place].size() : 0; };
    for (std::size_t run = length(); run > 0; run /= 2) {
      for (std::size_t first = 0; first + run <= length(); first += run) {
        while (first + run <= length() && replace(place, first, run, {})) continue;
        if (first + run <= length()) replace(place, first, run, std::vector<std::size_t>(run));
      }
    }
    for (std::size_t i = 0; i < length() && length() <= short_list; ++i) {
      for (std::size_t lower = 1; i < length() && lower < std::min(best_.made[place][i], short_list); ++lower)
        replace(place, i, 1, {lower});
    }
  }

  bool replace(std::uint64_t place, std::size_t first, std::size_t count,
               const std::vector<std::size_t>& others) {
    if (replays_ == most_replays) return false;
    tape candidate = best_.made;
    std::vector<std::size_t>& list = candidate[place];
    const auto rest = list.erase(list.begin() + to_int(first), list.begin() + to_int(first + count));
    list.insert(rest, others.begin(), others.end());
    list.resize(best_.made[place].size());
    if (list == best_.made[place]) return false;

    ++replays_;
    std::optional<failing_tape> result = run_(candidate);
    if (!result || complexity(*result) >= complexity(best_)) return false;
    best_ = *std::move(result);
    ++improvements_;
    return true;
  }

  failing_tape best_;
  replay run_;
  std::size_t replays_ = 0;
  std::size_t improvements_ = 0;
};

}  // namespace graft::pattern::detail::testing
