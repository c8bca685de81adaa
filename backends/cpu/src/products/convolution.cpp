#include "convolution.h"

#include "onednn.h"
#include "retape/core/make.h"

// Chooses who convolves, and brings the tensors into a dtype and layout that it accepts.

namespace retape::cpu_backend {
namespace {

using Target = ConvolutionPass::Target;

/// The same pass over tensors that compute in `dtype`. Those that already suit are shared.
ConvolutionPass converted(const ConvolutionPass& pass, DType dtype, bool allow_channels_last) {
  const auto convert = [&](const Tensor& tensor, DType wanted, bool is_written) {
    const bool suits =
        !tensor.defined() ||
        (tensor.dtype() == wanted &&
         (tensor.is_contiguous() || (allow_channels_last && is_channels_last(tensor))));
    if (suits) return tensor;
    Tensor copy = detail::make_empty(tensor.shape(), wanted, tensor.device());
    if (!is_written) copy.copy_(tensor);
    return copy;
  };
  const bool writes_weight = pass.target == Target::weight;
  return {.target = pass.target,
          .geometry = pass.geometry,
          .input = convert(pass.input, dtype, pass.target == Target::input),
          .weight = convert(pass.weight, dtype, writes_weight),
          .bias = convert(pass.bias, detail::widened(dtype), writes_weight),
          .output = convert(pass.output, dtype, pass.target == Target::output)};
}

void copy_results(const ConvolutionPass& to, const ConvolutionPass& from) {
  const auto copy = [](const Tensor& result, const Tensor& computed) {
    if (!result.is_same(computed)) result.copy_(computed);
  };
  switch (to.target) {
    case Target::output: copy(to.output, from.output); break;
    case Target::input: copy(to.input, from.input); break;
    case Target::weight:
      copy(to.weight, from.weight);
      copy(to.bias, from.bias);
      break;
  }
}

bool try_onednn(const ConvolutionPass& pass, DType dtype) {
  if (!onednn::computes_in(dtype)) return false;
  const ConvolutionPass suited = converted(pass, dtype, true);
  if (!convolve_with_onednn(suited)) return false;
  copy_results(pass, suited);
  return true;
}

void run(const ConvolutionPass& pass) {
  const DType dtype = pass.output.dtype();
  const DType wide = detail::widened(dtype);
  // Only the output is computed in bfloat16. oneDNN gets its gradients wrong for some dilations,
  // narrow images and odd channel counts.
  if (dtype != wide && pass.target == Target::output && try_onednn(pass, dtype)) return;
  if (try_onednn(pass, wide)) return;
  const ConvolutionPass suited = converted(pass, wide, false);
  convolve_with_im2col(suited);
  copy_results(pass, suited);
}

}  // namespace

bool is_channels_last(const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  if (shape.size() < 3) return false;
  int64_t expected = 1;
  const auto comes_next = [&](int64_t dim) {
    const bool fits = shape[dim] == 1 || tensor.stride()[dim] == expected;
    expected *= shape[dim];
    return fits;
  };
  bool fits = comes_next(1);
  for (int64_t dim = shape.size() - 1; dim >= 2; --dim) fits = comes_next(dim) && fits;
  return fits && comes_next(0);
}

void convolution(const kernels::ConvolutionGeometry& geometry,
                 const kernels::ConvolutionTensors& tensors) {
  run({Target::output, geometry, tensors.input, tensors.weight, tensors.bias, tensors.output});
}

void convolution_backward(const kernels::ConvolutionGeometry& geometry,
                          const kernels::ConvolutionTensors& grads, const Tensor& input,
                          const Tensor& weight) {
  if (grads.weight.defined()) {
    run({Target::weight, geometry, input, grads.weight, grads.bias, grads.output});
  }
  if (grads.input.defined()) {
    run({Target::input, geometry, grads.input, weight, Tensor(), grads.output});
  }
}

}  // namespace retape::cpu_backend
