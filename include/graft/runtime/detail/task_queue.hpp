#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/runtime/detail/step_order.hpp>

#include <atomic>
#include <cstddef>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

namespace graft::detail {

/// Runs a function's tasks on a pool, each when those that it waits for are done. It allocates nothing.
class task_queue {
 public:
  explicit task_queue(std::span<const task> tasks)
      : tasks_{tasks}, waits_(tasks.size()), ready_(tasks.size()) {}

  void run(thread_pool& pool, function_ref<void(std::size_t step)> run_step) {
    ready_count_ = 0;
    for (std::size_t t = 0; t < tasks_.size(); ++t) {
      waits_[t].store(tasks_[t].waits, std::memory_order_relaxed);
      if (tasks_[t].waits == 0) ready_[ready_count_++] = t;
    }
    pool.for_each_growing(ready_count_, [&](std::size_t position, function_ref<void()> add_one) {
      for (std::optional<std::size_t> next = ready_[position]; next;) {
        const task& current = tasks_[*next];
        for (const std::size_t step : current.steps) run_step(step);
        next = wake_followers(current, add_one);
      }
    });
  }

 private:
  /// Keeps the first that is ready for this thread, whose cache has its inputs, and offers the others.
  std::optional<std::size_t> wake_followers(const task& done, function_ref<void()> add_one) {
    std::optional<std::size_t> kept;
    for (const std::size_t follower : done.followers) {
      if (waits_[follower].fetch_sub(1, std::memory_order_acq_rel) != 1) continue;
      if (!kept) {
        kept = follower;
        continue;
      }
      const std::lock_guard lock{appending_};
      ready_[ready_count_++] = follower;
      add_one();
    }
    return kept;
  }

  std::span<const task> tasks_;
  std::vector<std::atomic<std::size_t>> waits_;
  std::vector<std::size_t> ready_;
  std::size_t ready_count_ = 0;
  std::mutex appending_;
};

}  // namespace graft::detail
