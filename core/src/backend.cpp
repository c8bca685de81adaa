#include "retape/core/backend.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "devices.h"
#include "plugin_file.h"
#include "retape/core/error.h"
#include "retape/core/exhaustion.h"
#include "retape/core/fork.h"

namespace retape::kernels {
namespace {

constinit std::atomic<Backend*> loaded[device_type_count] = {};
constinit std::mutex loading;

#ifdef RETAPE_STATIC

// A plugin links libretape.so, and would fill the tables of that second copy.
Backend* open_plugin(DeviceType type) {
  RETAPE_CHECK(type == DeviceType::cpu, DeviceError,
               "{} is not available: it is a plugin, and this retape is a static build", type);
  return retape_backend(plugin_version);
}

#else

constexpr size_t room_to_load = size_t{128} << 20;

// The loader's own record is absolute, so it still holds after the program changes directory.
std::string library_folder() {
  Dl_info info{};
  void* library = nullptr;
  char origin[PATH_MAX] = "";
  if (dladdr1(&loading, &info, &library, RTLD_DL_LINKMAP) != 0) {
    dlinfo(library, RTLD_DI_ORIGIN, origin);
  }
  return origin;
}

// Relative entries are dropped: they would load code from whatever the working directory is.
std::vector<std::string> search_path() {
  std::vector<std::string> folders;
  const char* variable = secure_getenv("RETAPE_BACKEND_PATH");
  for (std::string_view rest = variable ? variable : ""; !rest.empty();) {
    const std::string_view folder = rest.substr(0, rest.find(':'));
    if (folder.starts_with('/')) folders.emplace_back(folder);
    rest.remove_prefix(std::min(folder.size() + 1, rest.size()));
  }
  folders.push_back(library_folder());
  return folders;
}

std::string find_plugin(DeviceType type) {
  std::string searched;
  for (const std::string& folder : search_path()) {
    std::string path = fmt::format("{}/libretape_{}.so", folder, type);
    if (access(path.c_str(), F_OK) == 0) return path;
    searched += (searched.empty() ? "" : ", ") + folder;
  }
  detail::fail<DeviceError>(
      "{0} is not available: its plugin libretape_{0}.so is not in {1}; if it is elsewhere, name "
      "that folder in RETAPE_BACKEND_PATH",
      type, searched);
}

Backend* open_plugin(DeviceType type) {
  const std::string path = find_plugin(type);
  RETAPE_CHECK(!detail::is_cut_short(path), DeviceError,
               "the {} plugin cannot be loaded: {} is cut short; install it again", type, path);
  detail::require_room(room_to_load, "loading a plugin");
  // A refused file is closed, or the loader would go on preferring it to its replacement.
  std::unique_ptr<void, int (*)(void*)> library(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL),
                                                dlclose);
  RETAPE_CHECK(library, DeviceError,
               "the {} plugin cannot be loaded: {}; it may be damaged, lack a library, or be built "
               "for another version of retape",
               type, dlerror());
  auto* entry = reinterpret_cast<decltype(&retape_backend)>(dlsym(library.get(), "retape_backend"));
  RETAPE_CHECK(entry, DeviceError, "{} is not a retape plugin: it has no retape_backend", path);
  // What the entry throws may be of the plugin's own type, which must outlive the exception.
  void* opened = library.release();
  Backend* plugin = entry(plugin_version);
  if (!plugin) library.reset(opened);
  RETAPE_CHECK(plugin, DeviceError,
               "{} was built for another version of retape; rebuild it for plugin version {}", path,
               plugin_version);
  return plugin;
}

#endif

}  // namespace

Backend& backend(DeviceType type) {
  std::atomic<Backend*>& slot = loaded[static_cast<int>(type)];
  if (Backend* plugin = slot.load(std::memory_order_acquire)) return *plugin;
  const detail::ForkDelay delay;
  // Not under the lock: a library's constructor may get here while its thread holds the loader's.
  Backend* plugin = open_plugin(type);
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
