#include "common/interrupt.h"

#include <atomic>
#include <csignal>

namespace example {
namespace {

// Atomic, since the signal may land on any thread.
constinit std::atomic<bool> interrupted = false;

}  // namespace

void catch_interrupts() {
  struct sigaction action = {};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

void stop_catching_interrupts() {
  std::signal(SIGINT, SIG_DFL);
  std::signal(SIGTERM, SIG_DFL);
}

bool is_interrupted() { return interrupted; }

}  // namespace example
