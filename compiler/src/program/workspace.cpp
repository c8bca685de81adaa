#include "program/workspace.h"

#include <algorithm>

#include "retape/core/memory.h"

namespace retape::compiler {
namespace {

/// A smaller arena is not worth emptying the cache for.
constexpr int64_t large_arena_bytes = int64_t{1} << 20;

}  // namespace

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
  if (device.is_cpu() && bytes >= large_arena_bytes) detail::release_cached(bytes);
  return arenas_.emplace_back(Arena{Storage::allocate(bytes, device), stream}).storage->data();
}

void Workspace::release() {
  bool is_on_host = false;
  std::erase_if(arenas_, [&](const Arena& arena) {
    const bool is_large = std::cmp_greater_equal(arena.storage->bytes(), large_arena_bytes);
    is_on_host = is_on_host || (is_large && arena.storage->device().is_cpu());
    return is_large;
  });
  if (is_on_host) detail::release_cached(cpu::memory_cached());
}

}  // namespace retape::compiler
