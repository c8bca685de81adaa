#include "faults.h"

#include <atomic>
#include <memory>
#include <mutex>

#include "block_cache.h"

namespace retape::cuda_backend {
namespace {

constinit std::atomic<gpu::Fault*> records = nullptr;
constinit std::mutex mutex;

}  // namespace

gpu::Fault* fault_record(int device) {
  if (!records) {
    const std::lock_guard lock(mutex);
    if (!records) {
      void* memory = BlockCache::pinned().take(card_count() * sizeof(gpu::Fault), nullptr);
      std::uninitialized_value_construct_n(static_cast<gpu::Fault*>(memory), card_count());
      records = static_cast<gpu::Fault*>(memory);
    }
  }
  return records + device;
}

void throw_noted_fault(int device) {
  if (!records) return;
  gpu::Fault& record = records[device];
  const std::atomic_ref state(record.state);
  if (state != gpu::Fault::written) return;
  const std::lock_guard lock(mutex);
  if (state != gpu::Fault::written) return;
  const gpu::Fault fault = record;
  state = gpu::Fault::none;
  RETAPE_CHECK(fault.kind != gpu::Fault::bad_value, ValueError, "{}", fault.op);
  const std::string what =
      fault.kind == gpu::Fault::bad_target
          ? fmt::format("target {} of sample {} is out of range for {} classes", fault.index,
                        fault.dim, fault.size)
          : fmt::format("index {} is out of range for dim {} of size {}", fault.index, fault.dim,
                        fault.size);
  detail::fail<IndexError>("{}: {}; an earlier call on cuda:{} met it", fault.op, what, device);
}

}  // namespace retape::cuda_backend
