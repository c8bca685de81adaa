// An op with CUDA kernels of its own: it shrinks numbers towards zero, and has a gradient.

#include <cuda_runtime.h>
#include <retape/ops/op.h>
#include <retape/tensor.h>

#include <algorithm>

namespace rt = retape;

__global__ void shrink(float* y, const float* x, int64_t count, float by) {
  for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    y[i] = copysignf(fmaxf(fabsf(x[i]) - by, 0), x[i]);
  }
}

struct Softshrink {
  static constexpr const char* name = "softshrink";
  float by;

  rt::Tensor forward(const rt::Tensor& input) const {
    RETAPE_CHECK(input.is_cuda(), DeviceError, "softshrink: expected a tensor on a card, got {}",
                 input.device());
    const rt::Tensor x = input.contiguous();
    rt::Tensor y = rt::empty_like(x);
    // On the tensor's card and the current stream, the kernel is in order with retape's own.
    const rt::cuda::DeviceGuard guard(x.device().index());
    const auto blocks = static_cast<unsigned>(std::min<int64_t>(x.numel() / 256 + 1, 4096));
    shrink<<<blocks, 256, 0, rt::cuda::current_stream().handle()>>>(
        y.data_ptr<float>(), x.data_ptr<float>(), x.numel(), by);
    const cudaError_t status = cudaGetLastError();
    RETAPE_CHECK(status == cudaSuccess, DeviceError, "softshrink: {}", cudaGetErrorString(status));
    return y;
  }
  static void save(rt::Saver& saver) { saver.output(); }
  static rt::TensorList backward(const rt::Context& c) {
    return rt::where(c.output() != 0, c.grad(), 0);
  }
};

int main() try {
  const auto x = rt::tensor({-2.0, 0.25, 1.0}, {.device = "cuda", .requires_grad = true});
  const rt::Tensor y = rt::call(Softshrink{0.5F}, x);
  y.sum().backward();
  fmt::print("{}\n{}\n", y, x.grad());
  const bool right = rt::equal(y.cpu(), rt::tensor({-1.5, 0.0, 0.5})) &&
                     rt::equal(x.grad().cpu(), rt::tensor({1.0, 0.0, 1.0}));
  return right ? 0 : 1;
} catch (const rt::Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
