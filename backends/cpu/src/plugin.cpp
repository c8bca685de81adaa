#include <array>
#include <cstring>

#include "isa.h"
#include "products/products.h"
#include "retape/core/backend.h"
#include "retape/core/memory.h"

namespace retape::cpu_backend {

// Each file of kernels has a function install_..., which fills their tables. The build lists those.
#include "install_functions.inc"

namespace {

class CpuBackend final : public kernels::Backend {
 public:
  void install_kernels() override {
    choose_loops();
    start_products();
    for (const auto install : install_functions) install();
  }

  int device_count() override { return 1; }
  void* allocate(size_t bytes, int /*device*/) override { return detail::allocate(bytes); }
  void deallocate(void* block, size_t bytes, int /*device*/) noexcept override {
    detail::deallocate(block, bytes);
  }
  void empty_cache() override { empty_product_caches(); }
  void copy(void* to, Device /*to_device*/, const void* from, Device /*from_device*/,
            size_t bytes) override {
    std::memmove(to, from, bytes);
  }
  void synchronize(int /*device*/) override {}
};

}  // namespace
}  // namespace retape::cpu_backend

retape::kernels::Backend* retape_backend(int version) {
  static constinit retape::cpu_backend::CpuBackend backend;
  return version == retape::kernels::plugin_version ? &backend : nullptr;
}
