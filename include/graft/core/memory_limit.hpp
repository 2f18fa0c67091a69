#pragma once

#include <graft/core/error.hpp>
#include <graft/core/readable_size.hpp>

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>

namespace graft {
namespace detail {

/// The bytes in use under one `memory_limit`. Blocks that outlive the limit keep it alive.
class memory_account : public std::enable_shared_from_this<memory_account> {
 public:
  explicit memory_account(std::size_t most) : most_{most} {}

  /// That of the calling thread, or null.
  static memory_account*& current() noexcept {
    thread_local memory_account* account = nullptr;
    return account;
  }

  void take(std::size_t size) {
    for (std::size_t before = in_use_;;) {
      if (size > most_ - before) {
        throw error::past_limit(text("another ", readable_size(size),
                                     " would take the memory past its limit of ", readable_size(most_)));
      }
      if (in_use_.compare_exchange_weak(before, before + size)) return;
    }
  }

  void give_back(std::size_t size) noexcept { in_use_ -= size; }

 private:
  std::size_t most_;
  std::atomic<std::size_t> in_use_ = 0;
};

/// Counts some bytes against the thread's account, if it has one, for as long as it lives.
class memory_charge {
 public:
  explicit memory_charge(std::size_t size) : size_{size} {
    if (memory_account* current = memory_account::current()) {
      current->take(size);
      account_ = current->shared_from_this();
    }
  }
  memory_charge(memory_charge&&) noexcept = default;
  memory_charge& operator=(memory_charge&&) = delete;
  ~memory_charge() {
    if (account_) account_->give_back(size_);
  }

 private:
  std::shared_ptr<memory_account> account_;
  std::size_t size_;
};

}  // namespace detail

/// While it lives, the tensors and buffers that this thread makes, itself or through a `thread_pool`, may
/// hold this many bytes at once. Asking for more is an `error`. A limit within another stands in for it.
class memory_limit {
 public:
  explicit memory_limit(std::size_t bytes)
      : account_{std::make_shared<detail::memory_account>(bytes)},
        outer_{std::exchange(detail::memory_account::current(), account_.get())} {}
  memory_limit(const memory_limit&) = delete;
  memory_limit& operator=(const memory_limit&) = delete;
  ~memory_limit() { detail::memory_account::current() = outer_; }

 private:
  std::shared_ptr<detail::memory_account> account_;
  detail::memory_account* outer_;
};

}  // namespace graft
