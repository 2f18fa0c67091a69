#pragma once

#include <functional>
#include <string>

namespace graft {

/// A warning is worth showing even to a user who asked for quiet.
enum class severity { note, warning };

/// Something the user should know that does not stop the work.
struct diagnostic {
  severity level = severity::note;
  std::string stage;
  std::string message;
};

/// The library never prints: it hands diagnostics to one of these. An empty sink drops them.
using diagnostic_sink = std::function<void(const diagnostic&)>;

/// Hands the message to the sink, if there is one.
inline void emit(const diagnostic_sink& sink, const diagnostic& message) {
  if (sink) sink(message);
}

}  // namespace graft
