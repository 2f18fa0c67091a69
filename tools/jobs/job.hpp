#pragma once

#include <graft/core/diagnostics.hpp>
#include <graft/core/thread_pool.hpp>

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "json.hpp"
#include "options.hpp"

namespace graft::page {
struct draft;
}

/// What the command and the Python module share: the names of the options, how they steer the library, and
/// its findings as text and JSON. A job works on models in memory, and `name` is what its errors call them.
namespace graft::jobs {

/// What every job is given.
struct context {
  thread_pool& pool;
  diagnostic_sink diagnostics;
  /// For what the user asked to see on the way.
  std::function<void(std::string_view label, std::string_view line)> show;
  /// Is called once the files of the samples are claimed, and before any long work.
  std::function<void()> on_samples_opened = {};

  /// Passes warnings on, and drops the notes of which rule fired how often.
  [[nodiscard]] diagnostic_sink warnings_only() const {
    return [this](const diagnostic& d) {
      if (d.level == severity::warning) emit(diagnostics, d);
    };
  }
};

/// What a job has to say, in two forms.
struct outcome {
  std::string text;
  json object;
  bool is_the_product = false;  ///< Nothing else was made, so `--quiet` keeps the text.
  std::string failure = {};     ///< If not empty, a check failed: this is the message, and the status is 1.
  std::string doubt = {};  ///< Why the check did not pass. It becomes a warning where `text` is not printed.
  /// Drafts the page, if the job has one, for a result of this name and size.
  std::function<page::draft(const std::string& name, std::size_t bytes, thread_pool& pool)> page = {};
};

/// Each line by itself, so that no name in it can act on a terminal.
std::string printable_lines(std::string_view lines);

}  // namespace graft::jobs
