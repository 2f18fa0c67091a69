#pragma once

// Ctrl-C and SIGTERM ask the work to stop, so that it removes what it was writing, and cannot end between two
// files that belong together. A second signal, or work that does not stop in seconds, ends the process at
// once.
namespace graft::cli {

void catch_interruptions();

[[nodiscard]] bool was_interrupted();

/// Ends the process by the signal that it got, so that a calling shell stops too.
void end_if_interrupted();

}  // namespace graft::cli
