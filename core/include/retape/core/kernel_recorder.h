#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>

#include "retape/core/api.h"
#include "retape/core/function_ref.h"
#include "retape/core/storage.h"

namespace retape::detail {
class Watchable;
struct TensorImpl;
}  // namespace retape::detail

namespace retape::kernels {

class TableBase;

/// What a kernel does to an argument's elements. To update is to read and then write.
enum class Access : uint8_t { read, write, update };

/// One tensor argument of a kernel. It may cover only a part of its storage.
struct Use {
  detail::Storage* storage;
  Access access;
};

/// A kernel about to run, or a transfer between devices.
struct KernelCall {
  std::string_view name;
  std::span<const Use> uses;
  /// The kernel returns a value that depends on elements, so it is also a read on the host.
  bool returns_value;
  const TableBase* table = nullptr;  ///< null for a transfer, whose arguments are its two tensors
  /// The address of each argument, whose type the table's signature gives.
  const void* const* arguments = nullptr;
  const void* result = nullptr;  ///< where the returned value is once the kernel has run
};

/// Sees all the work that its thread does on tensors while a RecorderScope lasts: forward,
/// backward, random numbers and optimisers alike. It does not see what a kernel does inside, nor
/// its own work, nor what a program does with a pointer to elements.
class RETAPE_API Recorder {
 public:
  virtual ~Recorder() = default;

  /// Must call `run`, which runs the kernel.
  virtual void kernel(const KernelCall& /*call*/, FunctionRef<void()> run) { run(); }

  /// The host is about to read elements, as item() does, and may decide something by them.
  virtual void host_read(detail::Storage& /*storage*/) {}

  /// The host has filled a new storage with a plain number or with the program's own values.
  virtual void host_write(detail::Storage& /*storage*/) {}

  /// The program has asked for a pointer to elements, with data_ptr or accessor.
  virtual void exposed(detail::Storage& /*storage*/) {}

  /// The work depends on where in this storage a tensor starts, or on the storage's size.
  virtual void placement_used(detail::Storage& /*storage*/) {}

  /// A storage has been allocated, or has borrowed memory.
  virtual void created(detail::Storage& /*storage*/) {}

  /// A storage is about to be freed. It may be older than the scope.
  virtual void destroyed(detail::Storage& /*storage*/) noexcept {}

  /// A tensor's grad() is about to be read, replaced or added to.
  virtual void grad_used(detail::TensorImpl& /*tensor*/, Access /*access*/) {}

  /// The work depends on the state of a module or an optimiser.
  virtual void object_used(const detail::Watchable& /*object*/) {}

  /// Something happens that running the same kernels again would leave out. `what` is a literal
  /// that follows the word "it", such as "runs a hook".
  virtual void host_effect(const char* /*what*/) {}
};

/// Until the end of the scope, `recorder` takes the place of any other on this thread.
class RETAPE_API RecorderScope {
 public:
  [[nodiscard("a guard needs a name, or it ends at once")]] explicit RecorderScope(
      Recorder& recorder);
  RecorderScope(const RecorderScope&) = delete;
  RecorderScope& operator=(const RecorderScope&) = delete;
  ~RecorderScope();

 private:
  Recorder* previous_;
};

}  // namespace retape::kernels

namespace retape::detail {

/// How many RecorderScopes are open in the process. While there are none, a kernel call is spared
/// the lookup of its thread's.
RETAPE_API extern std::atomic<int> open_recorder_scopes;

RETAPE_API bool thread_has_recorder();

// These tell this thread's Recorder, which must exist.
RETAPE_API void record_host_write(Storage& storage);
RETAPE_API void record_exposure(Storage& storage);
RETAPE_API void record_placement(Storage& storage);
RETAPE_API void record_use(const Watchable& object);
RETAPE_API void record_host_effect(const char* what);
void record_creation(Storage& storage);
void record_destruction(Storage& storage) noexcept;
void record_grad_use(TensorImpl& tensor, kernels::Access access);
RETAPE_API void record_kernel(const kernels::KernelCall& call, FunctionRef<void()> run);

/// Whether this thread has a Recorder. A shortcut that depends on elements must not be taken then,
/// since the recording would be wrong for other elements.
inline bool is_recording_kernels() {
  if (open_recorder_scopes.load(std::memory_order_relaxed) == 0) [[likely]] {
    return false;
  }
  return thread_has_recorder();
}

/// Calls Recorder::host_effect if this thread has a Recorder.
inline void note_host_effect(const char* what) {
  if (is_recording_kernels()) record_host_effect(what);
}

/// Takes this thread's Recorder away until the end of the scope.
class RETAPE_API HiddenRecorder {
 public:
  HiddenRecorder();
  HiddenRecorder(const HiddenRecorder&) = delete;
  HiddenRecorder& operator=(const HiddenRecorder&) = delete;
  ~HiddenRecorder();

  kernels::Recorder* operator->() const { return recorder_; }

 private:
  kernels::Recorder* recorder_;
};

}  // namespace retape::detail
