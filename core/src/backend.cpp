#include "retape/core/backend.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstdlib>
#include <mutex>
#include <string>
#include <vector>

#include "devices.h"
#include "retape/core/error.h"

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
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  RETAPE_CHECK(library, DeviceError, "the {} plugin cannot be loaded: {}", type, dlerror());
  auto* entry = reinterpret_cast<decltype(&retape_backend)>(dlsym(library, "retape_backend"));
  RETAPE_CHECK(entry, DeviceError, "{} is not a retape plugin: it has no retape_backend", path);
  Backend* plugin = entry(plugin_version);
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
  const std::lock_guard lock(loading);
  if (!slot) {
    Backend* plugin = open_plugin(type);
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
