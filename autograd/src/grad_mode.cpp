#include "retape/autograd/grad_mode.h"

#include "retape/autograd/thread_state.h"
#include "retape/core/storage.h"

namespace retape {

constinit thread_local detail::ThreadState detail::thread_state;

bool is_grad_enabled() { return detail::thread_state.grad_enabled; }

void set_grad_enabled(bool enabled) {
  detail::thread_state.grad_enabled = enabled && !is_inference_mode_enabled();
}

bool is_inference_mode_enabled() { return detail::Storage::is_inference_mode(); }

InferenceMode::InferenceMode(bool enabled)
    : was_on_(is_inference_mode_enabled()), was_recording_(is_grad_enabled()) {
  detail::Storage::set_inference_mode(enabled);
  set_grad_enabled(!enabled);
}

InferenceMode::~InferenceMode() {
  detail::Storage::set_inference_mode(was_on_);
  set_grad_enabled(was_recording_);
}

}  // namespace retape
