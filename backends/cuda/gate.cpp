// The plugin's entry. NVIDIA's libraries take most of a second to load, so the module that links
// them is opened only once a card is known to be there.

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <string>

#include "retape/core/backend.h"
#include "retape/core/error.h"

namespace {

std::string own_folder() {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&own_folder), &info);
  const std::string path = info.dli_fname;
  return path.substr(0, path.rfind('/'));
}

}  // namespace

retape::kernels::Backend* retape_backend(int version) {
  if (version != retape::kernels::plugin_version) return nullptr;
  int driver = 0;
  cudaDriverGetVersion(&driver);
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  RETAPE_CHECK(status == cudaSuccess, DeviceError, "cuda is not available: {}",
               driver == 0 ? "this machine has no NVIDIA driver" : cudaGetErrorString(status));

  void* module =
      dlopen((own_folder() + "/libretape_cuda_kernels.so").c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = module ? dlsym(module, "retape_backend") : nullptr;
  RETAPE_CHECK(entry, DeviceError, "cuda is not available: {}", dlerror());
  return reinterpret_cast<decltype(&retape_backend)>(entry)(version);
}
