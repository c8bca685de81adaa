#pragma once

#include "retape/core/api.h"

namespace retape {

/// Whether ops on this thread are recorded on the tape. Every thread starts with it on.
RETAPE_API bool is_grad_enabled();
RETAPE_API void set_grad_enabled(bool enabled);

/// Turns recording on or off until the end of the scope.
class GradMode {
 public:
  [[nodiscard("a guard needs a name, or it ends at once")]] explicit GradMode(bool enabled)
      : previous_(is_grad_enabled()) {
    set_grad_enabled(enabled);
  }
  GradMode(const GradMode&) = delete;
  GradMode& operator=(const GradMode&) = delete;
  ~GradMode() { set_grad_enabled(previous_); }

 private:
  bool previous_;
};

/// `rt::NoGrad off;` records nothing until the end of the scope.
class NoGrad : GradMode {
 public:
  [[nodiscard("a guard needs a name, or it ends at once")]] NoGrad() : GradMode(false) {}
};

/// NoGrad with a promise: until the end of the scope nothing can turn recording on, and the tensors
/// made in it can later be neither saved for a backward nor changed in place.
class RETAPE_API InferenceMode {
 public:
  [[nodiscard("a guard needs a name, or it ends at once")]] explicit InferenceMode(
      bool enabled = true);
  InferenceMode(const InferenceMode&) = delete;
  InferenceMode& operator=(const InferenceMode&) = delete;
  ~InferenceMode();

 private:
  bool was_on_;
  bool was_recording_;
};

RETAPE_API bool is_inference_mode_enabled();

}  // namespace retape
