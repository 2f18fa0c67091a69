#pragma once

#include <graft/core/function_ref.hpp>

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace graft {

/// Runs loops on the caller and `threads - 1` workers, which sleep between loops.
///
/// Results must not depend on the thread count, so callers cut work into pieces by its size alone.
class thread_pool {
 public:
  explicit thread_pool(std::size_t threads = 1) {
    try {
      while (size() < threads) workers_.emplace_back([this] { serve(); });
    } catch (...) {
      stop();
      throw;
    }
  }
  thread_pool(const thread_pool&) = delete;
  thread_pool& operator=(const thread_pool&) = delete;
  ~thread_pool() { stop(); }

  /// A pool without workers, which any number of threads may share.
  static thread_pool& serial() {
    static thread_pool pool;
    return pool;
  }

  [[nodiscard]] std::size_t size() const noexcept { return workers_.size() + 1; }

  /// Calls `body(i)` for each i below `count` and waits. If calls throw, rethrows for the lowest i.
  /// A loop started while another is running, as from inside one, runs on its caller alone.
  void for_each(std::size_t count, function_ref<void(std::size_t)> body) {
    if (workers_.empty() || count < 2 || busy_.exchange(true)) {
      for (std::size_t i = 0; i < count; ++i) body(i);
      return;
    }
    loop current{body, count};
    {
      const std::scoped_lock lock{mutex_};
      loop_ = &current;
    }
    wake_.notify_all();
    take_part(current);
    {
      std::unique_lock lock{mutex_};
      loop_ = nullptr;
      done_.wait(lock, [&] { return current.helpers == 0; });
    }
    busy_ = false;
    if (current.failure) std::rethrow_exception(current.failure);
  }

 private:
  struct loop {
    function_ref<void(std::size_t)> body;
    std::size_t count;
    std::atomic<std::size_t> next = 0;
    std::size_t helpers = 0;
    std::size_t failed_index = 0;
    std::exception_ptr failure = nullptr;
  };

  void take_part(loop& current) {
    for (std::size_t i = current.next++; i < current.count; i = current.next++) {
      try {
        current.body(i);
      } catch (...) {
        current.next = current.count;
        const std::scoped_lock lock{mutex_};
        if (current.failure && current.failed_index < i) return;
        current.failure = std::current_exception();
        current.failed_index = i;
      }
    }
  }

  void serve() {
    std::unique_lock lock{mutex_};
    while (true) {
      wake_.wait(lock, [&] { return stopping_ || (loop_ != nullptr && loop_->next < loop_->count); });
      if (stopping_) return;
      loop& current = *loop_;
      ++current.helpers;
      lock.unlock();
      take_part(current);
      lock.lock();
      if (--current.helpers == 0) done_.notify_one();
    }
  }

  void stop() {
    {
      const std::scoped_lock lock{mutex_};
      stopping_ = true;
    }
    wake_.notify_all();
    for (std::thread& worker : workers_) worker.join();
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::condition_variable done_;
  loop* loop_ = nullptr;
  bool stopping_ = false;
  std::atomic<bool> busy_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace graft
