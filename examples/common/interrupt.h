#pragma once

namespace example {

/// From here on Ctrl-C or SIGTERM only sets a flag, so that the program can finish its step and
/// save. A second one ends it at once.
void catch_interrupts();
void stop_catching_interrupts();

bool is_interrupted();

}  // namespace example
