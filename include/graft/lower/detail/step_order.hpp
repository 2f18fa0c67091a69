#pragma once

#include <graft/lower/detail/task.hpp>
#include <graft/runtime/code.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace graft::lower {

/// Tells which steps of a function are sure to have finished before another starts, on any number of threads.
/// It keeps a vector clock for each step.
class step_order {
 public:
  step_order(const code::listing& listing, const code::function& function) : steps_{function.steps} {
    for (const code::step& s : steps_) width_ = std::max<std::size_t>(width_, s.stream + 1);
    clocks_.resize(steps_.size() * width_);
    const std::vector<task> tasks = tasks_of(listing, function);
    std::vector<std::size_t> latest(width_, tasks.size());
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      if (const std::size_t previous = std::exchange(latest[stream_of(i)], i); previous < i)
        follow(previous, i);
      for (const std::size_t producer : tasks[i].producers) follow(producer, i);
    }
  }

  [[nodiscard]] std::size_t stream_of(std::size_t step) const { return steps_[step].stream; }

  [[nodiscard]] bool precedes(std::size_t earlier, std::size_t later) const {
    return earlier < clocks_[later * width_ + stream_of(earlier)];
  }

  [[nodiscard]] bool all_precede(std::span<const std::size_t> earlier, std::size_t later) const {
    return std::all_of(earlier.begin(), earlier.end(),
                       [&](std::size_t step) { return precedes(step, later); });
  }

 private:
  void follow(std::size_t earlier, std::size_t later) {
    if (precedes(earlier, later)) return;
    for (std::size_t stream = 0; stream < width_; ++stream) {
      std::uint32_t& clock = clocks_[later * width_ + stream];
      clock = std::max(clock, clocks_[earlier * width_ + stream]);
    }
    clocks_[later * width_ + stream_of(earlier)] = static_cast<std::uint32_t>(earlier + 1);
  }

  std::span<const code::step> steps_;
  std::size_t width_ = 1;
  /// For each step and stream: the steps of that stream below this position have finished.
  std::vector<std::uint32_t> clocks_;
};

}  // namespace graft::lower
