#include "program/workspace.h"

#include <algorithm>

#include "retape/core/memory.h"

namespace retape::compiler {

// An arena takes the place of the blocks of an eager call, and the other way round. Neither can
// reuse the other's from the cache, so that much is given back to keep the process from doubling.

std::byte* Workspace::arena(Device device, int64_t bytes) {
  const auto known =
      std::ranges::find(arenas_, device, [](const auto& each) { return each->device(); });
  if (known != arenas_.end()) {
    if (std::cmp_greater_equal((*known)->bytes(), bytes)) return (*known)->data();
    arenas_.erase(known);
  }
  if (device.is_cpu()) detail::release_cached(bytes);
  return arenas_.emplace_back(Storage::allocate(bytes, device))->data();
}

void Workspace::release() {
  size_t on_host = 0;
  for (const Ref<Storage>& arena : arenas_)
    on_host += arena->device().is_cpu() ? arena->bytes() : 0;
  arenas_.clear();
  if (on_host > 0) detail::release_cached(cpu::memory_cached());
}

}  // namespace retape::compiler
