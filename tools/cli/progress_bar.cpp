#include "progress_bar.hpp"

#include <graft/core/os.hpp>
#include <graft/core/text.hpp>

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

namespace graft::cli {
namespace {

constexpr std::chrono::milliseconds long_work{500};
constexpr std::chrono::milliseconds between_drawings{100};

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

progress_bar::progress_bar(bool wanted)
    : visible_{wanted && ::isatty(STDERR_FILENO) != 0 && os::environment_variable("TERM") != "dumb"},
      next_drawing_{clock::now() + long_work} {}

void progress_bar::show(const progress& now) {
  if (!visible_ || now.stage.empty()) return;
  const clock::time_point time = clock::now();
  if (std::exchange(stage_number_, now.number) != now.number) stage_start_ = time;
  if (time < next_drawing_) return;
  next_drawing_ = time + between_drawings;
  draw(line_for(now, std::chrono::duration<double>(time - stage_start_).count()));
}

void progress_bar::clear() {
  if (drawn_width_ > 0) draw("");
}

void progress_bar::draw(const std::string& line) {
  const std::size_t stale = std::max(std::exchange(drawn_width_, line.size()), line.size()) - line.size();
  static_cast<void>(std::fputs(text(line, std::string(stale, ' '), '\r').c_str(), stderr));
}

}  // namespace graft::cli
