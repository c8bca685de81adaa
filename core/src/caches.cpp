// The CPU's caches as a whole: blocks are core's, and primitives the plugin's.

#include <atomic>

#include "devices.h"
#include "platform/platform.h"
#include "process.h"
#include "retape/core/memory.h"
#include "retape/core/primitives.h"

namespace retape {
namespace {

constinit std::atomic<size_t (*)()> count_primitives = nullptr;

}  // namespace

void detail::count_primitives_with(size_t (*count)()) { count_primitives = count; }

size_t cpu::primitives_cached() {
  auto* const count = count_primitives.load();
  return count ? count() : 0;
}

void cpu::empty_cache() {
  kernels::Backend* plugin = detail::backend_if_loaded(DeviceType::cpu);
  detail::run_on_whole_team([&] {
    if (plugin) plugin->empty_cache();
    detail::free_cached_blocks();
  });
  detail::platform::trim_heaps();
}

}  // namespace retape
