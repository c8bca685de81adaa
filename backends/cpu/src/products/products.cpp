#include "products.h"

#include "convolution.h"
#include "gemm.h"
#include "onednn.h"

namespace retape::cpu_backend {

void install_products() {
  onednn::check_version();
  kernels::gemm.set(DeviceType::cpu, gemm);
  kernels::convolution.set(DeviceType::cpu, convolution);
  kernels::convolution_backward.set(DeviceType::cpu, convolution_backward);
}

}  // namespace retape::cpu_backend
