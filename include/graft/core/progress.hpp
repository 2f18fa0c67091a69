#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>

namespace graft {

/// How far the current stage of some long work has come.
struct progress {
  std::string_view stage;      ///< Such as "calibrating", or empty between stages.
  std::optional<double> done;  ///< From 0 to 1, if the amount of work is known.
  std::size_t number = 0;      ///< It rises with each stage, as a search goes through the same ones again.
};

/// Returns false to cancel the work. It is called often, so it should be quick.
using progress_callback = std::function<bool(const progress&)>;

/// What cancelled work throws. It is no `error`, which a check would take for a model that cannot run.
struct cancelled : std::exception {
  [[nodiscard]] const char* what() const noexcept override { return "cancelled"; }
};

/// While it lives, all that this thread asks of Graft reports to the callback, on this thread alone.
class progress_scope {
 public:
  explicit progress_scope(progress_callback callback)
      : callback_{std::move(callback)}, outer_{std::exchange(current(), this)} {}
  progress_scope(const progress_scope&) = delete;
  progress_scope& operator=(const progress_scope&) = delete;
  ~progress_scope() { current() = outer_; }

 private:
  friend class progress_stage;
  friend void allow_cancelling();

  static progress_scope*& current() noexcept {
    thread_local progress_scope* innermost = nullptr;
    return innermost;
  }

  progress_callback callback_;
  progress_scope* outer_;
  progress now_;
};

/// A point at which work can stop and leave nothing half done.
inline void allow_cancelling() {
  const progress_scope* scope = progress_scope::current();
  if (scope != nullptr && scope->callback_ && !scope->callback_(scope->now_)) throw cancelled{};
}

/// Names the work that this thread does while it lives. Within another stage, it only allows cancelling.
class progress_stage {
 public:
  /// The name has to outlive the stage.
  explicit progress_stage(std::string_view name) {
    progress_scope* scope = progress_scope::current();
    if (scope == nullptr || !scope->now_.stage.empty()) return;
    shown_ = &scope->now_;
    *shown_ = {name, std::nullopt, shown_->number + 1};
  }
  progress_stage(const progress_stage&) = delete;
  progress_stage& operator=(const progress_stage&) = delete;
  ~progress_stage() {
    if (shown_ != nullptr) *shown_ = {{}, std::nullopt, shown_->number};
  }

  /// Any thread may call it, but only the one that made the stage is heard.
  void reach(std::optional<double> done) const {
    const progress_scope* scope = progress_scope::current();
    if (scope != nullptr && &scope->now_ == shown_) shown_->done = done;
    allow_cancelling();
  }
  void reach(std::size_t done, std::size_t total) const {
    reach(done < total ? static_cast<double>(done) / static_cast<double>(total) : 1);
  }

 private:
  progress* shown_ = nullptr;
};

}  // namespace graft
