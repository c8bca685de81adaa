#include "retape/kernels/pooled_convolution.h"

#include "fusion/fusion.h"
#include "isa.h"
#include "kernels/walk.h"
#include "products/convolution.h"
#include "retape/core/make.h"
#include "retape/core/threads.h"

namespace retape::cpu_backend {
namespace {

/// A smaller output stays in the cache anyway.
constexpr int64_t fewest_streamed_bytes = int64_t{256} << 10;

/// A tensor at `data` that is laid out as `pattern`, but has another size of dim 0.
Tensor tensor_at(void* data, const Tensor& pattern, int64_t size) {
  Shape shape = pattern.shape();
  shape[0] = size;
  return detail::make_over(detail::Storage::borrow(static_cast<std::byte*>(data), 0,
                                                   pattern.device(), false, nullptr, nullptr),
                           pattern.dtype(), shape, pattern.stride(), 0);
}

class FusedPooledConvolution final : public kernels::Fused {
 public:
  explicit FusedPooledConvolution(kernels::PooledConvolution work) : work_(std::move(work)) {}

  void run(std::byte* const* operands) const override {
    const auto pool = [&, operands](float* output, int64_t first, int64_t count) {
      const auto images = [&](std::byte* all, const Tensor& pattern) {
        const int64_t image_bytes = pattern.numel() / pattern.size(0) * pattern.element_size();
        return tensor_at(all + first * image_bytes, pattern, count);
      };
      pool_images(tensor_at(output, work_.tensors.output, count), images(operands[0], work_.pooled),
                  images(operands[1], work_.positions));
    };
    operands += 2;
    const auto next = [&](const Tensor& pattern) {
      return pattern.defined() ? tensor_at(*operands++, pattern, pattern.size(0)) : Tensor();
    };
    const auto& [input, weight, bias, output] = work_.tensors;
    const kernels::ConvolutionTensors tensors{next(input), next(weight), next(bias), output};
    const OutputStream stream = pool;
    if (!work_.is_backward) return convolution_into(&stream, work_.geometry, tensors);
    const Tensor saved_input = next(work_.input);
    convolution_backward_from(&stream, work_.geometry, tensors, saved_input, next(work_.weight));
  }

 private:
  void pool_images(const Tensor& output, const Tensor& pooled, const Tensor& positions) const {
    const Device device = output.device();
    if (work_.is_backward) {
      return kernels::max_pool2d_backward.on(device, float32)(output, pooled, positions, work_.rows,
                                                              work_.columns);
    }
    if (const auto part = work_.activation) {
      parallel_for(output.numel(), parallel_grain, [&](int64_t begin, int64_t end) {
        float* first = output.data_ptr<float>() + begin;
        const MapOperand in{first, 1};
        function_loops(float32).map[part->function][part->part].run(first, &in, end - begin);
      });
    }
    kernels::max_pool2d.on(device, float32)(pooled, positions, output, work_.rows, work_.columns);
  }

  kernels::PooledConvolution work_;
};

}  // namespace

detail::Ref<kernels::Fused> prepare_pooled_convolution(const kernels::PooledConvolution& work) {
  const Tensor& output = work.tensors.output;
  const auto part = work.activation;
  if (output.dtype() != float32 || output.dim() != 4 ||
      output.numel() * output.element_size() < fewest_streamed_bytes ||
      (part && function_loops(float32).map[part->function][part->part].gives_bool)) {
    return {};
  }
  return detail::Ref<kernels::Fused>::adopt(new FusedPooledConvolution(work));
}

}  // namespace retape::cpu_backend
