#pragma once

#include <graft/core/progress.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

namespace graft::jobs {

/// Shows how far long work has come.
class progress_bar {
 public:
  enum class style : std::uint8_t {
    hidden,
    redrawn,  ///< One line, over and over, for a terminal.
    logged,   ///< A new line now and then, for a pipe.
  };

  progress_bar(style chosen, std::function<void(const std::string&)> write);
  progress_bar(const progress_bar&) = delete;
  progress_bar& operator=(const progress_bar&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): `write` does not throw
  ~progress_bar() { clear(); }

  void show(const progress& now);
  /// Makes way for a message. The next `show` draws it again.
  void clear();

 private:
  using clock = std::chrono::steady_clock;

  void draw(const std::string& line);

  style style_;
  std::function<void(const std::string&)> write_;
  clock::time_point next_drawing_;
  clock::time_point stage_start_;
  std::size_t stage_number_ = 0;
  std::size_t drawn_width_ = 0;
};

}  // namespace graft::jobs
