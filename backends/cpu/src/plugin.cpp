#include <array>
#include <cstring>

#include "fourier/plan.h"
#include "fusion/fusion.h"
#include "isa.h"
#include "products/products.h"
#include "retape/core/backend.h"
#include "retape/core/memory.h"

namespace retape::cpu_backend {

// Each file of kernels has a function install_..., which fills their tables. The build lists those.
#include "install_functions.inc"

namespace {

class CpuBackend final : public kernels::Backend, kernels::Fuser {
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
  void empty_cache() override {
    empty_product_caches();
    empty_fourier_plans();
  }
  void copy(void* to, Device /*to_device*/, const void* from, Device /*from_device*/,
            size_t bytes) override {
    std::memmove(to, from, bytes);
  }
  void synchronize(int /*device*/) override {}

  Fuser* fuser() override { return this; }
  detail::Ref<kernels::Fused> chain(const kernels::Chain& chain) override {
    return prepare_chain(chain);
  }
  kernels::FusedWithBlock product(const kernels::Product& product) override {
    return prepare_product(product);
  }
  kernels::FusedWithBlock packing(const kernels::Product& product) override {
    return prepare_packing(product);
  }
  detail::Ref<kernels::Fused> pooled_convolution(const kernels::PooledConvolution& work) override {
    return prepare_pooled_convolution(work);
  }
  detail::Ref<kernels::Fused> scalars(const kernels::ScalarCode& code) override {
    return prepare_scalars(code);
  }
};

}  // namespace
}  // namespace retape::cpu_backend

retape::kernels::Backend* retape_backend(int version) {
  static constinit retape::cpu_backend::CpuBackend backend;
  return version == retape::kernels::plugin_version ? &backend : nullptr;
}
