#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/core/memory_limit.hpp>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace graft {

/// Runs loops on the caller and `threads - 1` workers, without allocating. Loops may nest, and several
/// threads may start them at once; an idle worker joins whichever has work left.
///
/// Results must not depend on the thread count, so callers cut work into pieces by its size alone.
class thread_pool {
 public:
  explicit thread_pool(std::size_t threads = 1) {
    try {
      while (size() < threads) workers_.emplace_back([this, seat = size()] { serve(seat); });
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

  /// A number below `size()` for the calling thread, by which to find its scratch memory. Threads differ in
  /// it while they work on one loop, or on loops started from within that one.
  [[nodiscard]] std::size_t seat() const noexcept { return self().pool == this ? self().seat : 0; }

  /// Calls `body(i)` for each i below `count` and waits. If calls throw, rethrows for the lowest i.
  void for_each(std::size_t count, function_ref<void(std::size_t)> body) {
    if (workers_.empty() || count < 2) {
      for (std::size_t i = 0; i < count; ++i) body(i);
      return;
    }
    loop own{body, count};
    run(own);
  }

  /// Like `for_each`, for work that finds more work: each call of `add_one()` raises `count` by one.
  void for_each_growing(std::size_t count,
                        function_ref<void(std::size_t, function_ref<void()> add_one)> body) {
    loop* growing = nullptr;
    const auto add_one = [&] {
      const std::unique_lock lock = locked();
      ++growing->count;
      announce();
    };
    const auto one_call = [&](std::size_t i) { body(i, add_one); };
    loop own{one_call, count};
    run(*(growing = &own));
  }

 private:
  /// Waking a sleeper takes longer than many kernels, so a thread stays awake this long after its last work.
  static constexpr std::chrono::microseconds patience{200};

  struct loop {
    function_ref<void(std::size_t)> body;
    std::atomic<std::size_t> count;
    std::atomic<std::size_t> next = 0;
    std::atomic<bool> failed = false;
    const loop* parent = self().inside;
    detail::memory_account* account = detail::memory_account::current();
    loop* older = nullptr;
    std::size_t helpers = 0;
    std::size_t failed_index = 0;
    std::exception_ptr failure = nullptr;

    [[nodiscard]] bool has_work() const { return !failed && next < count; }
    [[nodiscard]] bool is_within(const loop* outer) const {
      return this == outer || (parent != nullptr ? parent->is_within(outer) : outer == nullptr);
    }
  };

  struct thread_state {
    const thread_pool* pool;
    std::size_t seat;
    const loop* inside;
  };

  static thread_state& self() noexcept {
    thread_local thread_state state{};
    return state;
  }

  [[gnu::noinline]] void run(loop& own) {
    {
      const std::unique_lock lock = locked();
      own.older = std::exchange(newest_, &own);
      announce();
    }
    take_part(own);
    {
      std::unique_lock lock = locked();
      work_until(lock, &own, [&] { return own.helpers == 0 && !own.has_work(); });
      loop** link = &newest_;
      while (*link != &own) link = &(*link)->older;
      *link = own.older;
    }
    if (own.failure) std::rethrow_exception(own.failure);
  }

  void serve(std::size_t seat) {
    self() = {this, seat, nullptr};
    std::unique_lock lock = locked();
    work_until(lock, nullptr, [&] { return stopping_; });
  }

  /// Helps only with loops within `outer`: any other could hold this thread up long after `done`.
  void work_until(std::unique_lock<std::mutex>& lock, const loop* outer, function_ref<bool()> done) {
    while (!done()) {
      loop* open = newest_;
      while (open != nullptr && !(open->has_work() && open->is_within(outer))) open = open->older;
      if (open == nullptr) {
        await_news(lock);
        continue;
      }
      ++open->helpers;
      lock.unlock();
      take_part(*open);
      lock = locked();
      if (--open->helpers == 0) announce();
    }
  }

  void take_part(loop& open) {
    const loop* before = std::exchange(self().inside, &open);
    detail::memory_account* own_account = std::exchange(detail::memory_account::current(), open.account);
    for (std::size_t i = open.next; !open.failed && i < open.count;) {
      if (!open.next.compare_exchange_weak(i, i + 1)) continue;
      try {
        open.body(i);
      } catch (...) {
        const std::unique_lock lock = locked();
        if (!open.failed.exchange(true) || i < open.failed_index) {
          open.failure = std::current_exception();
          open.failed_index = i;
        }
      }
      i = open.next;
    }
    detail::memory_account::current() = own_account;
    self().inside = before;
  }

  void announce() {
    ++news_;
    wake_.notify_all();
  }

  void await_news(std::unique_lock<std::mutex>& lock) {
    const auto has_news = [this, seen = news_.load()] { return news_ != seen; };
    lock.unlock();
    const auto bedtime = std::chrono::steady_clock::now() + patience;
    while (!has_news() && std::chrono::steady_clock::now() < bedtime) std::this_thread::yield();
    lock = locked();
    wake_.wait(lock, has_news);
  }

  /// The mutex is only ever held for a moment, so trying again beats going to sleep on it.
  std::unique_lock<std::mutex> locked() {
    constexpr int attempts = 256;
    for (int i = 0; i < attempts; ++i) {
      if (mutex_.try_lock()) return {mutex_, std::adopt_lock};
    }
    return std::unique_lock{mutex_};
  }

  void stop() {
    {
      const std::unique_lock lock = locked();
      stopping_ = true;
      announce();
    }
    for (std::thread& worker : workers_) worker.join();
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::atomic<std::size_t> news_ = 0;
  loop* newest_ = nullptr;
  bool stopping_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace graft
