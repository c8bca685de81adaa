#include "integer_gemm.h"

#include "launch.h"

namespace retape::cuda_backend {

void integer_gemm(const Tensor& result, const Tensor& a, const Tensor& b, const Tensor& bias) {
  const auto matrices = [](const Tensor& x) -> gpu::GemmArguments::Matrices {
    if (!x.defined()) return {};
    return {x.data_ptr(), x.dim() > 2 ? x.stride(0) : 0, x.dim() > 1 ? x.stride(-2) : 0,
            x.stride(-1)};
  };
  launch_over(OnDevice(result), {"integer_gemm.h", "IntegerGemm", result.dtype()}, result.numel(),
              gpu::GemmArguments{result.data_ptr(), matrices(a), matrices(b), matrices(bias),
                                 result.numel(), a.size(-2), b.size(-1), a.size(-1)});
}

}  // namespace retape::cuda_backend
