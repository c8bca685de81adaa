#include "retape/core/plugin.h"

#include <dlfcn.h>
#include <unistd.h>

#include <memory>
#include <string>
#include <vector>

#include "platform/platform.h"
#include "retape/core/error.h"
#include "retape/core/exhaustion.h"

namespace retape::detail {

#ifdef RETAPE_STATIC

// A static build cannot load plugins. A plugin links libretape.so, and would use that second copy
// of the library.
void* open_plugin(std::string_view name, const char* /*entry*/, int /*version*/,
                  FunctionRef<void*(void*)> /*enter*/) {
  fail<DeviceError>("{} is not available: it is a plugin, and this retape is a static build", name);
}

#else

namespace {

constexpr size_t load_headroom = size_t{128} << 20;

// Relative entries are dropped: they would load code from whatever the working directory is.
std::vector<std::string> search_path() {
  std::vector<std::string> folders;
  const char* variable = platform::trusted_variable("RETAPE_BACKEND_PATH");
  for (std::string_view rest = variable ? variable : ""; !rest.empty();) {
    const std::string_view folder = rest.substr(0, rest.find(':'));
    if (folder.starts_with('/')) folders.emplace_back(folder);
    rest.remove_prefix(std::min(folder.size() + 1, rest.size()));
  }
  folders.push_back(platform::library_folder());
  return folders;
}

std::string find_plugin(std::string_view name) {
  std::string searched;
  for (const std::string& folder : search_path()) {
    std::string path = fmt::format("{}/libretape_{}.so", folder, name);
    if (access(path.c_str(), F_OK) == 0) return path;
    searched += (searched.empty() ? "" : ", ") + folder;
  }
  fail<DeviceError>(
      "{0} is not available: its plugin libretape_{0}.so is not in {1}; if it is elsewhere, name "
      "that folder in RETAPE_BACKEND_PATH",
      name, searched);
}

}  // namespace

void* open_plugin(std::string_view name, const char* entry, int version,
                  FunctionRef<void*(void*)> enter) {
  const std::string path = find_plugin(name);
  RETAPE_CHECK(!platform::is_truncated_library(path), DeviceError,
               "the {} plugin cannot be loaded: {} is cut short; install it again", name, path);
  require_room(load_headroom, "loading a plugin");
  // A refused library is closed. Otherwise dlopen would keep returning it, even after the file has
  // been replaced.
  std::unique_ptr<void, int (*)(void*)> library(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL),
                                                dlclose);
  RETAPE_CHECK(library, DeviceError,
               "the {} plugin cannot be loaded: {}; it may be damaged, lack a library, or be built "
               "for another version of retape",
               name, dlerror());
  void* function = dlsym(library.get(), entry);
  RETAPE_CHECK(function, DeviceError, "{} is not a retape plugin: it has no {}", path, entry);
  // Give up ownership before the call. If the entry throws, the exception's type may be defined in
  // the plugin, which must then stay loaded.
  void* opened = library.release();
  void* plugin = enter(function);
  if (!plugin) library.reset(opened);
  RETAPE_CHECK(plugin, DeviceError,
               "{} was built for another version of retape; rebuild it for plugin version {}", path,
               version);
  return plugin;
}

#endif

}  // namespace retape::detail
