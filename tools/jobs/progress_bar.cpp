#include "progress_bar.hpp"

#include <graft/core/text.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace graft::jobs {
namespace {

constexpr std::chrono::milliseconds long_work{500};
constexpr std::chrono::milliseconds between_drawings{100};
constexpr std::chrono::milliseconds between_lines{15'000};

std::string readable_time(double seconds) {
  if (seconds < 100) return text(std::lround(std::ceil(seconds)), " s");
  if (seconds < 100 * 60) return text(std::lround(seconds / 60), " min");
  return text(std::lround(seconds / 3600), " h");
}

/// Within 80 columns, as a line that wraps cannot be drawn over.
std::string line_for(const progress& now, double seconds) {
  constexpr std::size_t cells = 20;
  constexpr double enough_to_tell = 0.3;
  if (!now.done) return text(now.stage, "... ", readable_time(seconds));
  const double done = std::clamp(*now.done, 0.0, 1.0);
  const auto full = static_cast<std::size_t>(done * cells);
  const bool can_tell = done > 0 && seconds >= enough_to_tell;
  return text(now.stage, " [", std::string(full, '#'), std::string(cells - full, '.'), "] ",
              static_cast<int>(done * 100), '%',
              can_tell ? text(", ", readable_time(seconds * (1 - done) / done), " left") : "");
}

}  // namespace

progress_bar::progress_bar(style chosen, std::function<void(const std::string&)> write)
    : style_{chosen},
      write_{std::move(write)},
      next_drawing_{clock::now() + (chosen == style::logged ? between_lines : long_work)} {}

void progress_bar::show(const progress& now) {
  if (style_ == style::hidden || now.stage.empty()) return;
  const clock::time_point time = clock::now();
  if (std::exchange(stage_number_, now.number) != now.number) stage_start_ = time;
  if (time < next_drawing_) return;
  next_drawing_ = time + (style_ == style::logged ? between_lines : between_drawings);
  const std::string line = line_for(now, std::chrono::duration<double>(time - stage_start_).count());
  style_ == style::logged ? write_(text("graft: ", line, '\n')) : draw(line);
}

void progress_bar::clear() {
  if (drawn_width_ > 0) draw("");
}

void progress_bar::draw(const std::string& line) {
  const std::size_t stale = std::max(std::exchange(drawn_width_, line.size()), line.size()) - line.size();
  write_(text(line, std::string(stale, ' '), '\r'));
}

}  // namespace graft::jobs
