#pragma once

#include <graft/runtime/code.hpp>
#include <graft/runtime/detail/structure.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace graft::detail {

/// A run of one stream's steps, of which only the first waits for other streams.
struct task {
  std::vector<std::size_t> steps;
  std::vector<std::size_t> followers;  ///< The tasks that wait for it, that of its own stream first.
  std::size_t waits = 0;
};

/// Which steps of a function are certain to run before which. A step follows those whose outputs it reads and
/// the earlier ones of its stream. Steps that draw random numbers keep their order, and so their numbers.
class step_order {
 public:
  step_order(const code::function& f, std::span<const step_effects> effects,
             std::span<const value_origin> origins)
      : steps_{f.steps}, awaited_(f.steps.size()), horizon_of_(f.steps.size()) {
    for (const code::step& s : steps_) streams_ = std::max<std::size_t>(streams_, s.stream + 1);
    horizons_.emplace_back(streams_);
    std::vector<std::size_t> latest_horizon(streams_);
    std::optional<std::size_t> latest_draw;
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      horizon_of_[i] = latest_horizon[steps_[i].stream];
      for (const code::value_id id : effects[i].reads) await(origins[id].step, i);
      if (effects[i].draws && latest_draw) await(*latest_draw, i);
      if (effects[i].draws) latest_draw = i;
      latest_horizon[steps_[i].stream] = horizon_of_[i];
    }
  }

  [[nodiscard]] std::size_t streams() const { return streams_; }

  [[nodiscard]] bool precedes(std::size_t a, std::size_t b) const {
    const std::size_t stream = steps_[a].stream;
    return a < (stream == steps_[b].stream ? b : horizons_[horizon_of_[b]][stream]);
  }

  /// The streams, cut wherever one waits for another.
  [[nodiscard]] std::vector<task> tasks() const {
    std::vector<bool> ends_task(steps_.size());
    for (const std::vector<std::size_t>& sources : awaited_) {
      for (const std::size_t source : sources) ends_task[source] = true;
    }
    std::vector<task> all;
    std::vector<std::size_t> task_of(steps_.size());
    std::vector<std::optional<std::size_t>> latest_step(streams_);
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      const std::optional<std::size_t> before = std::exchange(latest_step[steps_[i].stream], i);
      if (before && !ends_task[*before] && awaited_[i].empty()) {
        all[task_of[i] = task_of[*before]].steps.push_back(i);
        continue;
      }
      task_of[i] = all.size();
      all.push_back({{i}, {}, awaited_[i].size() + (before ? 1 : 0)});
      for (const std::size_t source : awaited_[i]) all[task_of[source]].followers.push_back(task_of[i]);
      if (!before) continue;
      std::vector<std::size_t>& followers = all[task_of[*before]].followers;
      followers.insert(followers.begin(), task_of[i]);
    }
    return all;
  }

 private:
  /// For each stream, the number of the first step that is not known to have run.
  using horizon = std::vector<std::uint32_t>;

  void await(std::size_t source, std::size_t step) {
    if (precedes(source, step)) return;
    if (awaited_[step].empty()) {  // Until now it shared the horizon of the step before it.
      horizons_.push_back(horizons_[horizon_of_[step]]);
      horizon_of_[step] = horizons_.size() - 1;
    }
    awaited_[step].push_back(source);
    horizon& own = horizons_[horizon_of_[step]];
    for (std::size_t s = 0; s < streams_; ++s) own[s] = std::max(own[s], horizons_[horizon_of_[source]][s]);
    own[steps_[source].stream] = static_cast<std::uint32_t>(source + 1);
  }

  std::span<const code::step> steps_;
  std::size_t streams_ = 1;
  std::vector<std::vector<std::size_t>> awaited_;  ///< By step: those of other streams that it must wait for.
  std::vector<horizon> horizons_;
  std::vector<std::size_t> horizon_of_;
};

}  // namespace graft::detail
