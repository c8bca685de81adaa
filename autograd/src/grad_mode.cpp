#include "retape/autograd/grad_mode.h"

#include "retape/autograd/thread_state.h"

namespace retape {

constinit thread_local detail::ThreadState detail::thread_state;

bool is_grad_enabled() { return detail::thread_state.grad_enabled; }

void set_grad_enabled(bool enabled) { detail::thread_state.grad_enabled = enabled; }

}  // namespace retape
