#pragma once

#include <cstdint>
#include <utility>

// Not exported: for use inside libretape only.

namespace retape {

class Interceptor;

namespace autograd {
class SavedTensorHooks;
}

namespace detail {

/// The transforms that a thread is inside of.
struct TransformCounts {
  int vmaps = 0;
  int dual_levels = 0;
  int reverse = 0;  ///< calls such as func::grad, which only use the tape
  int functional_calls = 0;

  /// Whether tensors may be batched or have tangents.
  bool has_levels() const { return vmaps + dual_levels > 0; }
  bool has_any() const { return has_levels() || reverse + functional_calls > 0; }
};

/// All that the per-op path reads from its thread, in one place so that it costs one lookup.
struct ThreadState {
  bool grad_enabled = true;
  uint64_t nodes_made = 0;
  Interceptor* interceptor = nullptr;
  const autograd::SavedTensorHooks* saved_tensor_hooks = nullptr;
  TransformCounts transforms = {};
};

[[gnu::visibility("hidden")]] extern constinit thread_local ThreadState thread_state;

/// Returns this thread's state. The empty asm hides where the address came from. Otherwise g++
/// would repeat the thread-local lookup, a call into the loader, at every use.
inline ThreadState& look_up_thread() {
  ThreadState* thread = &thread_state;
  asm("" : "+r"(thread));
  return *thread;
}

/// Gives a variable another value until the end of the scope.
template <class T>
class Override {
 public:
  Override(T& variable, T value) : variable_(variable), previous_(std::exchange(variable, value)) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { variable_ = previous_; }

 private:
  T& variable_;
  T previous_;
};

}  // namespace detail
}  // namespace retape
