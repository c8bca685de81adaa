#include "retape/core/cuda.h"

#include <atomic>
#include <utility>

#include "devices.h"
#include "retape/core/cuda_backend.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"

namespace retape::cuda {
namespace {

struct ThreadState {
  int device = 0;
  const Capture* capture = nullptr;
  CUstream_st* streams[UINT8_MAX + 1] = {};
};

constinit thread_local ThreadState this_thread;
constinit std::atomic<Tf32> tf32 = Tf32();
constinit std::atomic<bool> only_deterministic = false;

int checked(int device) { return Device(DeviceType::cuda, device).index(); }

kernels::CudaBackend& plugin(int device = 0) {
  return static_cast<kernels::CudaBackend&>(detail::backend_with({DeviceType::cuda, device}));
}

}  // namespace

int current_device() { return this_thread.device; }

void set_device(int device) {
  plugin(device).set_device(device);
  this_thread.device = device;
}

DeviceGuard::DeviceGuard(int device) : previous_(current_device()) { set_device(device); }

DeviceGuard::~DeviceGuard() {
  this_thread.device = previous_;
  try {
    plugin().set_device(previous_);
  } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): the next CUDA call reports it
  }
}

Stream current_stream(int device) {
  return Stream::external(this_thread.streams[checked(device)], device);
}

void set_stream(const Stream& stream) {
  detail::note_host_effect("changes the current stream");
  this_thread.streams[checked(stream.device())] = stream.handle();
}

Stream::Stream(int device) : Stream(plugin(device).pooled_stream(device), device) {}

bool Stream::query() const { return plugin(device_).query(*this); }

void Stream::synchronize() const { plugin(device_).synchronize_stream(*this); }

void Stream::wait_event(const Event& event) const {
  if (event.handle_) plugin(device_).wait(*this, event.handle_);
}

void Stream::wait_stream(const Stream& other) const {
  Event reached;
  reached.record(other);
  wait_event(reached);
}

Event::Event(Event&& other) noexcept { *this = std::move(other); }

Event& Event::operator=(Event&& other) noexcept {
  std::swap(handle_, other.handle_);
  std::swap(device_, other.device_);
  return *this;
}

Event::~Event() {
  if (handle_) plugin().destroy_event(handle_);
}

void Event::record(const Stream& stream) {
  void* earlier = std::exchange(handle_, plugin(stream.device()).record_event(stream));
  device_ = stream.device();
  if (earlier) plugin().destroy_event(earlier);
}

bool Event::query() const { return !handle_ || plugin().query_event(handle_); }

void Event::synchronize() const {
  if (handle_) plugin().synchronize_event(handle_, device_);
}

double Event::elapsed_time(const Event& end) const {
  RETAPE_CHECK(handle_ && end.handle_, ValueError, "elapsed_time: record both events first");
  RETAPE_CHECK(device_ == end.device_, DeviceError,
               "elapsed_time: the events are on cuda:{} and cuda:{}", device_, end.device_);
  synchronize();
  end.synchronize();
  return plugin().milliseconds_between(handle_, end.handle_);
}

Capture::Capture() {
  RETAPE_CHECK(!is_capturing(), DeviceError, "Graph: this thread is recording one already");
  graph_.recording_ = plugin(current_device()).begin_recording(current_device());
  this_thread.capture = this;
}

Capture::~Capture() {
  if (this_thread.capture == this) this_thread.capture = nullptr;
}

Graph Capture::finish() {
  RETAPE_CHECK(this_thread.capture == this, ValueError,
               "finish: the capture has ended, or belongs to another thread");
  this_thread.capture = nullptr;
  Graph graph = std::move(graph_);
  plugin().end_recording(graph.recording_);
  return graph;
}

Graph::Graph(FunctionRef<void()> work) {
  Capture capture;
  work();
  *this = capture.finish();
}

Graph::Graph(Graph&& other) noexcept { *this = std::move(other); }

Graph& Graph::operator=(Graph&& other) noexcept {
  std::swap(recording_, other.recording_);
  return *this;
}

Graph::~Graph() {
  if (recording_) plugin().destroy_recording(recording_);
}

void Graph::replay() {
  RETAPE_CHECK(recording_, ValueError, "replay: the graph has been moved from");
  RETAPE_CHECK(!is_capturing(), DeviceError, "replay: a graph cannot be part of another");
  plugin().replay(recording_);
}

bool is_capturing() { return this_thread.capture != nullptr; }

Tf32 get_allow_tf32() { return tf32; }

void set_allow_tf32(const Tf32& allowed) { tf32 = allowed; }

bool is_deterministic() { return only_deterministic; }

void set_deterministic(bool deterministic) { only_deterministic = deterministic; }

}  // namespace retape::cuda

namespace retape {

void Tensor::record_stream(const cuda::Stream& stream) const {
  RETAPE_CHECK(is_cuda(), DeviceError, "record_stream: the tensor is on {}", device());
  cuda::plugin(stream.device()).record_stream(impl().storage->data(), device().index(), stream);
}

Tensor Tensor::pin_memory() const {
  RETAPE_CHECK(device().is_cpu(), DeviceError, "pin_memory: the tensor is on {}, not the cpu",
               device());
  if (is_pinned()) return *this;
  const Strides strides = detail::strides_for(*this, MemoryFormat::preserve);
  size_t bytes = 0;
  RETAPE_CHECK(!__builtin_mul_overflow(numel(), element_size(), &bytes), OutOfMemory,
               "pin_memory: shape {} is too large", shape());
  void* block = cuda::plugin().allocate_pinned(bytes);
  const auto release = [](void* pinned) { cuda::plugin().deallocate_pinned(pinned); };
  auto storage = detail::Storage::borrow(block, bytes, {}, false, release, block);
  return detail::make_over(std::move(storage), dtype(), shape(), strides, 0).copy_(*this);
}

bool Tensor::is_pinned() const {
  return device().is_cpu() && detail::backend_if_loaded(DeviceType::cuda) &&
         cuda::plugin().is_pinned(impl().storage->data());
}

}  // namespace retape
