#include <array>
#include <map>
#include <memory>
#include <mutex>

#include "block_cache.h"
#include "capture.h"
#include "faults.h"
#include "fuser.h"
#include "retape/core/cuda_backend.h"
#include "transfer.h"

namespace retape::cuda_backend {

// Each file of kernels has a function install_..., which fills their tables. The build lists those.
#include "install_functions.inc"

namespace {

using cuda::Stream;

cudaEvent_t as_event(void* event) { return static_cast<cudaEvent_t>(event); }

bool is_done(cudaError_t status) {
  if (status != cudaErrorNotReady) check(status, "asking whether work is done");
  if (status == cudaErrorNotReady) cudaGetLastError();
  return status == cudaSuccess;
}

class Plugin final : public kernels::CudaBackend {
 public:
  void install_kernels() override {
    for (const auto install : install_functions) install();
  }

  int device_count() override { return card_count(); }
  void set_device(int device) override { check(cudaSetDevice(device), "set_device"); }

  kernels::Fuser* fuser() override { return &fuser_; }

  // ---- Memory

  void* allocate(size_t bytes, int device) override {
    const Stream stream = cuda::current_stream(device);
    const CapturedGraph* recording = CapturedGraph::in_progress();
    if (recording && recording->stream() == stream)
      return BlockCache::of(device).take(bytes, recording);
    return BlockCache::of(device).take(bytes, stream.handle());
  }

  void deallocate(void* block, size_t /*bytes*/, int device) noexcept override {
    BlockCache& cache = BlockCache::of(device);
    CapturedGraph* recording = CapturedGraph::in_progress();
    if (recording && recording->stream().device() == device && cache.owner_of(block) != recording) {
      recording->keep(block);
    } else {
      cache.give(block);
    }
  }

  void empty_cache() override {
    check_not_capturing("empty_cache");
    for (int device = 0; device < card_count(); ++device) BlockCache::of(device).empty();
    BlockCache::pinned().empty();
  }

  void record_stream(const void* block, int device, const Stream& stream) override {
    check_not_capturing("record_stream");
    BlockCache::of(device).note_use(block, stream);
  }

  void* allocate_pinned(size_t bytes) override {
    check_not_capturing("pin_memory");
    return BlockCache::pinned().take(bytes, nullptr);
  }
  void deallocate_pinned(void* block) noexcept override { BlockCache::pinned().give(block); }
  bool is_pinned(const void* address) override { return BlockCache::pinned().contains(address); }

  void copy(void* to, Device to_device, const void* from, Device from_device,
            size_t bytes) override {
    transfer(to, to_device, from, from_device, bytes, true);
  }
  void start_copy(void* to, Device to_device, const void* from, Device from_device,
                  size_t bytes) override {
    transfer(to, to_device, from, from_device, bytes, false);
  }

  // ---- Streams

  void synchronize(int device) override {
    check_not_capturing("synchronize");
    const OnDevice on(device);
    check(cudaDeviceSynchronize(), "synchronize");
    throw_noted_fault(device);
  }

  // Streams are never destroyed, because cached blocks stay assigned to the stream that they were
  // allocated on.
  CUstream_st* pooled_stream(int device) override {
    const std::lock_guard lock(pools_mutex_);
    StreamPool& pool = pools_[device];
    cudaStream_t& stream = pool.streams[pool.handed_out++ % pool.streams.size()];
    const OnDevice on(device);
    if (!stream) check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "Stream");
    return stream;
  }

  bool query(const Stream& stream) override {
    check_not_capturing("asking whether a stream is done");
    const OnDevice on(stream.device());
    return is_done(cudaStreamQuery(stream.handle()));
  }

  void synchronize_stream(const Stream& stream) override { wait_for(stream); }

  void wait(const Stream& stream, void* event) override {
    check_not_capturing("waiting for an event");
    const OnDevice on(stream.device());
    check(cudaStreamWaitEvent(stream.handle(), as_event(event), 0), "wait_event");
  }

  // ---- Events

  void* record_event(const Stream& stream) override {
    const CapturedGraph* recording = CapturedGraph::in_progress();
    if (recording && recording->stream() == stream) check_not_capturing("an event");
    const OnDevice on(stream.device());
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDefault), "Event");
    const cudaError_t status = cudaEventRecord(event, stream.handle());
    if (status != cudaSuccess) cudaEventDestroy(event);
    check(status, "recording an event");
    return event;
  }

  bool query_event(void* event) override { return is_done(cudaEventQuery(as_event(event))); }

  void synchronize_event(void* event, int device) override {
    check(cudaEventSynchronize(as_event(event)), "waiting for an event");
    throw_noted_fault(device);
  }

  double milliseconds_between(void* start, void* end) override {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, as_event(start), as_event(end)), "elapsed_time");
    return milliseconds;
  }

  void destroy_event(void* event) noexcept override { cudaEventDestroy(as_event(event)); }

  // ---- Graphs

  void* begin_recording(int device) override {
    auto recording = std::make_unique<CapturedGraph>(device);
    recording->begin();
    return recording.release();
  }
  void end_recording(void* recording) override { static_cast<CapturedGraph*>(recording)->end(); }
  void replay(void* recording) override { static_cast<CapturedGraph*>(recording)->replay(); }
  void destroy_recording(void* recording) noexcept override {
    delete static_cast<CapturedGraph*>(recording);
  }

 private:
  struct StreamPool {
    std::array<cudaStream_t, 32> streams = {};
    size_t handed_out = 0;
  };

  CardFuser fuser_;
  std::mutex pools_mutex_;
  std::map<int, StreamPool> pools_;
};

}  // namespace
}  // namespace retape::cuda_backend

retape::kernels::Backend* retape_backend(int version) {
  static auto* const plugin = new retape::cuda_backend::Plugin;
  return version == retape::kernels::plugin_version ? plugin : nullptr;
}
