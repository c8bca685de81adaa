#include <limits>

#include "batch.h"

namespace retape::cuda_backend {
namespace {

gpu::DeterminantArguments arguments_for(const Tensor& factors, const Tensor& pivots,
                                        const Tensor& determinants) {
  const Batch a("det", factors);
  return {.factors = factors.data_ptr(),
          .pivots = pivots.data_ptr<int32_t>(),
          .determinants = determinants.data_ptr(),
          .cofactors = nullptr,
          .count = a.count(),
          .side = a.rows(),
          .smallest_normal = to_real(a.dtype()) == float32 ? std::numeric_limits<float>::min()
                                                           : std::numeric_limits<double>::min()};
}

void determinants(const Tensor& result, const Tensor& factors, const Tensor& pivots) {
  launch_over(OnDevice(factors), {"determinant.h", "Determinants", factors.dtype()}, result.numel(),
              arguments_for(factors, pivots, result));
}

void cofactors_from_inverse(const Tensor& cofactors, const Tensor& factors, const Tensor& pivots,
                            const Tensor& determinants) {
  gpu::DeterminantArguments arguments = arguments_for(factors, pivots, determinants);
  arguments.cofactors = cofactors.data_ptr();
  launch_over(OnDevice(factors), {"determinant.h", "CofactorsFromInverse", factors.dtype()},
              pivots.numel(), arguments);
}

}  // namespace

void install_determinant() {
  kernels::determinants.set(DeviceType::cuda, determinants);
  kernels::cofactors_from_inverse.set(DeviceType::cuda, cofactors_from_inverse);
}

}  // namespace retape::cuda_backend
