#include "products.h"

#include "convolution.h"
#include "gemm.h"
#include "primitive_cache.h"
#include "retape/core/primitives.h"

namespace retape::cpu_backend {

void start_products() {
  onednn::start();
  detail::count_primitives_with(onednn::AnyPrimitiveCache::entries_of_all_threads);
}

void install_products() {
  kernels::gemm.set(DeviceType::cpu, gemm);
  kernels::convolution.set(DeviceType::cpu, convolution);
  kernels::convolution_backward.set(DeviceType::cpu, convolution_backward);
}

void empty_product_caches() {
  onednn::AnyPrimitiveCache::delete_this_threads();
  onednn::empty_shared_cache();
}

}  // namespace retape::cpu_backend
