#pragma once

#include <graft/core/progress.hpp>
#include <graft/core/thread_pool.hpp>

#include <chrono>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "../../jobs/job.hpp"
#include "../../jobs/progress_bar.hpp"
#include "bindings.hpp"

namespace graft::python {

/// The process has one pool of each size, however many sessions there are.
struct shared_pool {
  explicit shared_pool(std::size_t size);
  /// Only the thread that forks lives on in the child.
  [[nodiscard]] bool is_usable() const;

  thread_pool threads;
  std::size_t generation;
};

/// Does the work without the GIL. Now and then it takes that to call `glance`, and stops for Ctrl-C.
template <class Work, class Glance = std::nullptr_t>
auto interruptibly(const Work& work, const Glance& glance = nullptr) {
  struct {
    std::exception_ptr raised;
    std::chrono::steady_clock::time_point due;
  } state;
  const progress_scope watching{[&](const progress& now) {
    const auto time = std::chrono::steady_clock::now();
    if (state.raised || time < state.due) return !state.raised;
    const bool is_first = std::exchange(state.due, time + std::chrono::milliseconds{50}) == decltype(time){};
    if (is_first) return true;
    const nb::gil_scoped_acquire held;
    try {
      if (PyErr_CheckSignals() != 0) nb::raise_python_error();
      if constexpr (!std::is_null_pointer_v<Glance>) glance(now);
    } catch (const nb::python_error&) {
      state.raised = std::current_exception();
    }
    return !state.raised;
  }};
  try {
    const nb::gil_scoped_release released;
    return work();
  } catch (const cancelled&) {
    std::rethrow_exception(state.raised);
  }
}

/// The threads, the progress and the messages of one call from Python.
class call {
 public:
  /// `watcher` is called with the stage and the part that is done. 0 threads are all that may be used.
  call(std::size_t threads, bool draws_bar, std::optional<nb::callable> watcher);

  /// `work` gets a `jobs::context`, and may touch nothing of Python's.
  auto run(const auto& work) {
    jobs::progress_bar bar{style_, write_to_stderr};
    return interruptibly([&] { return work(context()); },
                         [&](const progress& now) {
                           bar.show(now);
                           if (watcher_ && !now.stage.empty()) (*watcher_)(as_str(now.stage), now.done);
                         });
  }

  [[nodiscard]] const std::shared_ptr<shared_pool>& pool() const { return pool_; }

  /// Whether each is a warning, and its text.
  [[nodiscard]] std::vector<std::pair<bool, std::string>> messages() const;

 private:
  /// Samples may warn on any thread, and after the call.
  struct log {
    std::mutex mutex;
    std::vector<std::pair<bool, std::string>> entries;
  };

  static void write_to_stderr(const std::string& line);
  [[nodiscard]] jobs::context context() const;

  std::shared_ptr<shared_pool> pool_;
  jobs::progress_bar::style style_;
  std::optional<nb::callable> watcher_;
  std::shared_ptr<log> log_ = std::make_shared<log>();
};

/// By name: whether a flag is on, or the values of any other option as the command spells them.
using keywords = std::map<std::string, std::variant<bool, std::vector<std::string>>>;

/// `min_sqnr` is `--min-sqnr`, and `check=False` is `--no-check`.
void set_options(const keywords& given, const jobs::option_list& options);

}  // namespace graft::python
