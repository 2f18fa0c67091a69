#pragma once

#include <graft/core/progress.hpp>

#include <chrono>
#include <cstddef>
#include <string>

namespace graft::cli {

/// One line on standard error that is drawn over and over, if that is a terminal and the work is long.
class progress_bar {
 public:
  explicit progress_bar(bool wanted);
  progress_bar(const progress_bar&) = delete;
  progress_bar& operator=(const progress_bar&) = delete;
  ~progress_bar() { clear(); }

  void show(const progress& now);
  /// Makes way for a message. The next `show` draws it again.
  void clear();

 private:
  using clock = std::chrono::steady_clock;

  void draw(const std::string& line);

  bool visible_;
  clock::time_point next_drawing_;
  clock::time_point stage_start_;
  std::size_t stage_number_ = 0;
  std::size_t drawn_width_ = 0;
};

}  // namespace graft::cli
