#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>

#include "retape/core/api.h"
#include "retape/core/function_ref.h"
#include "retape/core/storage.h"

namespace retape::kernels {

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
};

/// Sees all the work that its thread does on tensors while a RecorderScope lasts: forward,
/// backward, random numbers and optimisers alike. It does not see what a kernel does inside, nor
/// its own work, nor a program's use of data_ptr, accessor or borrowed memory.
class RETAPE_API Recorder {
 public:
  virtual ~Recorder() = default;

  /// Must call `run`, which runs the kernel.
  virtual void kernel(const KernelCall& /*call*/, FunctionRef<void()> run) { run(); }

  /// The host is about to read elements, as item() does, and may decide something by them.
  virtual void host_read(detail::Storage& /*storage*/) {}

  /// The host has filled a new storage with a plain number or with the program's own values.
  virtual void host_write(detail::Storage& /*storage*/) {}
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

// These two tell this thread's Recorder, which must exist.
RETAPE_API void record_host_write(Storage& storage);
RETAPE_API void record_kernel(const kernels::KernelCall& call, FunctionRef<void()> run);

/// Whether this thread has a Recorder. A shortcut that depends on elements must not be taken then,
/// since the recording would be wrong for other elements.
inline bool is_recording_kernels() {
  return open_recorder_scopes.load(std::memory_order_relaxed) > 0 && thread_has_recorder();
}

}  // namespace retape::detail
