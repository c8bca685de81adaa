#include "retape/core/kernel_recorder.h"

#include <utility>

#include "retape/core/make.h"

namespace retape {
namespace {

constinit thread_local kernels::Recorder* thread_recorder = nullptr;

/// Calls the thread's recorder, with recording turned off so that it does not see its own kernels.
void tell_recorder(FunctionRef<void(kernels::Recorder&)> tell) {
  struct Restore {
    ~Restore() { thread_recorder = recorder; }
    kernels::Recorder* recorder;
  };
  const Restore hidden{std::exchange(thread_recorder, nullptr)};
  tell(*hidden.recorder);
}

}  // namespace

constinit std::atomic<int> detail::open_recorder_scopes = 0;

kernels::RecorderScope::RecorderScope(Recorder& recorder)
    : previous_(std::exchange(thread_recorder, &recorder)) {
  ++detail::open_recorder_scopes;
}

kernels::RecorderScope::~RecorderScope() {
  thread_recorder = previous_;
  --detail::open_recorder_scopes;
}

bool detail::thread_has_recorder() { return thread_recorder != nullptr; }

void detail::record_kernel(const kernels::KernelCall& call, FunctionRef<void()> run) {
  tell_recorder([&](kernels::Recorder& recorder) { recorder.kernel(call, run); });
}

void detail::record_host_write(Storage& storage) {
  tell_recorder([&](kernels::Recorder& recorder) { recorder.host_write(storage); });
}

Tensor detail::read_on_host(const Tensor& tensor) {
  Tensor values = tensor.device().is_cpu() ? tensor : alias(tensor).cpu();
  // A plain number came from the host, so reading it tells the host nothing.
  if (is_recording_kernels() && !values.impl().is_number) {
    tell_recorder([&](kernels::Recorder& recorder) { recorder.host_read(*values.impl().storage); });
  }
  return values;
}

}  // namespace retape
