#include "interruption.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace graft::cli {
namespace {

std::atomic<int> received = 0;

[[maybe_unused]] void end_by_first_signal(int /*later*/) { end_if_interrupted(); }

void note(int number) {
  if (int none = 0; !received.compare_exchange_strong(none, number)) end_if_interrupted();
#ifdef SIGALRM
  constexpr unsigned seconds_to_stop = 3;
  static_cast<void>(std::signal(SIGALRM, end_by_first_signal));
  ::alarm(seconds_to_stop);
#endif
}

}  // namespace

void catch_interruptions() {
  for (const int number : {SIGINT, SIGTERM}) {
    // A shell starts its background jobs with Ctrl-C ignored.
    if (std::signal(number, note) == SIG_IGN) static_cast<void>(std::signal(number, SIG_IGN));
  }
}

bool was_interrupted() { return received != 0; }

void end_if_interrupted() {
  if (!was_interrupted()) return;
  static_cast<void>(std::signal(received, SIG_DFL));
  static_cast<void>(std::raise(received));
}

}  // namespace graft::cli
