#include "products.h"

#include <omp.h>

#include "convolution.h"
#include "gemm.h"
#include "primitive_cache.h"
#include "retape/core/fork.h"
#include "retape/core/primitives.h"

namespace retape::cpu_backend {

void start_products() {
  // LLVM's OpenMP sets itself up at its first call, and a child that is forked meanwhile finds it
  // locked. No fork happens while a plugin loads, so that call is made here.
  omp_get_max_threads();
  detail::precede_fork_handlers();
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
