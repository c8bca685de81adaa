#include "retape/core/kernel_recorder.h"

#include <utility>

#include "retape/core/make.h"

namespace retape {
namespace {

constinit thread_local kernels::Recorder* thread_recorder = nullptr;

}  // namespace

constinit std::atomic<int> detail::open_recorder_scopes = 0;

kernels::RecorderScope::RecorderScope(Recorder& recorder) : previous_(thread_recorder) {
  detail::note_host_effect("starts a profiler or another recorder");
  thread_recorder = &recorder;
  ++detail::open_recorder_scopes;
}

kernels::RecorderScope::~RecorderScope() {
  thread_recorder = previous_;
  --detail::open_recorder_scopes;
}

bool detail::thread_has_recorder() { return thread_recorder != nullptr; }

detail::HiddenRecorder::HiddenRecorder() : recorder_(std::exchange(thread_recorder, nullptr)) {}

detail::HiddenRecorder::~HiddenRecorder() { thread_recorder = recorder_; }

// A recorder is hidden while it is told something, so that it does not see its own work.

void detail::record_kernel(const kernels::KernelCall& call, FunctionRef<void()> run) {
  HiddenRecorder()->kernel(call, run);
}

void detail::record_host_write(Storage& storage) { HiddenRecorder()->host_write(storage); }
void detail::record_exposure(Storage& storage) { HiddenRecorder()->exposed(storage); }
void detail::record_placement(Storage& storage) { HiddenRecorder()->placement_used(storage); }
void detail::record_use(const Watchable& object) { HiddenRecorder()->object_used(object); }
void detail::record_host_effect(const char* what) { HiddenRecorder()->host_effect(what); }
void detail::record_creation(Storage& storage) { HiddenRecorder()->created(storage); }
void detail::record_destruction(Storage& storage) noexcept { HiddenRecorder()->destroyed(storage); }

void detail::record_grad_use(TensorImpl& tensor, kernels::Access access) {
  HiddenRecorder()->grad_used(tensor, access);
}

Tensor detail::read_on_host(const Tensor& tensor) {
  tensor.impl().data();  // throws for a batched tensor
  Tensor values = tensor.device().is_cpu() ? tensor : alias(tensor).cpu();
  // A plain number came from the host, so reading it tells the host nothing.
  if (is_recording_kernels() && !values.impl().is_number) {
    HiddenRecorder()->host_read(*values.impl().storage);
  }
  return values;
}

}  // namespace retape
