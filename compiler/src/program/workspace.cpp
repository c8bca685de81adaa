#include "program/workspace.h"

#include <algorithm>

#include "retape/core/memory.h"

namespace retape::compiler {

// An arena takes the place of the blocks of an eager call, and the other way round. Neither can
// reuse the other's from the cache, so that much is given back to keep the process from doubling.

std::byte* Workspace::arena(Device device, int64_t bytes) {
  // Another stream may still be at work in the old arena. Freed, that stays with its own stream.
  CUstream_st* stream =
      device.type() == DeviceType::cuda ? cuda::current_stream(device.index()).handle() : nullptr;
  const auto known =
      std::ranges::find(arenas_, device, [](const Arena& each) { return each.storage->device(); });
  if (known != arenas_.end()) {
    if (std::cmp_greater_equal(known->storage->bytes(), bytes) && known->stream == stream) {
      return known->storage->data();
    }
    arenas_.erase(known);
  }
  if (device.is_cpu()) detail::release_cached(bytes);
  return arenas_.emplace_back(Arena{Storage::allocate(bytes, device), stream}).storage->data();
}

void Workspace::release() {
  size_t on_host = 0;
  for (const auto& [storage, stream] : arenas_)
    on_host += storage->device().is_cpu() ? storage->bytes() : 0;
  arenas_.clear();
  if (on_host > 0) detail::release_cached(cpu::memory_cached());
}

}  // namespace retape::compiler
