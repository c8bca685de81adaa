#include "gil.h"

#include <unistd.h>

namespace retape::python {

void WithoutGil::reacquire(PyThreadState* state) noexcept {
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    // The interpreter is exiting, and ends a daemon thread by unwinding it. The frames above would
    // touch Python objects without the GIL, so the thread waits here for the process to end.
    for (;;) pause();
  }
}

}  // namespace retape::python
