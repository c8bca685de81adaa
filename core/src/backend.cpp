#include "retape/core/backend.h"

#include <atomic>
#include <mutex>

#include "devices.h"
#include "retape/core/error.h"
#include "retape/core/fork.h"
#include "retape/core/plugin.h"

namespace retape::kernels {
namespace {

constinit std::atomic<Backend*> loaded[device_type_count] = {};
constinit std::mutex loading;

Backend* open_backend(DeviceType type) {
#ifdef RETAPE_STATIC
  if (type == DeviceType::cpu) return retape_backend(plugin_version);
#endif
  const auto enter = [](void* function) -> void* {
    return reinterpret_cast<decltype(&retape_backend)>(function)(plugin_version);
  };
  return static_cast<Backend*>(
      detail::open_plugin(to_string(type), "retape_backend", plugin_version, enter));
}

}  // namespace

Backend& backend(DeviceType type) {
  std::atomic<Backend*>& slot = loaded[static_cast<int>(type)];
  if (Backend* plugin = slot.load(std::memory_order_acquire)) return *plugin;
  const detail::ForkDelay delay;
  // Load outside the lock. Another thread may get here from a library's constructor, holding the
  // loader's lock, and the two locks would then deadlock.
  Backend* plugin = open_backend(type);
  const std::lock_guard lock(loading);
  if (!slot) {
    plugin->install_kernels();
    slot = plugin;
  }
  return *slot;
}

}  // namespace retape::kernels

namespace retape {

kernels::Backend* detail::backend_if_loaded(DeviceType type) {
  return kernels::loaded[static_cast<int>(type)].load(std::memory_order_acquire);
}

kernels::Backend& detail::backend_with(Device device) {
  kernels::Backend& backend = kernels::backend(device.type());
  RETAPE_CHECK(device.index() < backend.device_count(), DeviceError,
               "there is no device {}: this machine has {} of that type", device,
               backend.device_count());
  return backend;
}

}  // namespace retape
