#include "convolution.h"

#include "isa.h"
#include "onednn.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "retape/kernels/direct.h"
#include "trusted_geometry.h"

// Chooses between oneDNN and the plugin's own loops, and converts the tensors to a dtype and layout
// that the choice accepts.

namespace retape::cpu_backend {
namespace {

using Direction = ConvolutionProblem::Direction;

/// The same problem on tensors of `dtype` in a supported layout. Tensors that already qualify are
/// not copied.
ConvolutionProblem converted(const ConvolutionProblem& problem, DType dtype,
                             bool allow_channels_last) {
  const auto convert = [&](const Tensor& tensor, DType wanted, bool is_written) {
    const bool suits =
        !tensor.defined() ||
        (tensor.dtype() == wanted &&
         (tensor.is_contiguous() || (allow_channels_last && is_channels_last(tensor))));
    if (suits) return tensor;
    Tensor copy = detail::make_empty(tensor.shape(), wanted, tensor.device());
    if (!is_written) kernels::direct::copy(copy, tensor);
    return copy;
  };
  const bool writes_weight = problem.direction == Direction::backward_weights;
  return {.direction = problem.direction,
          .geometry = problem.geometry,
          .input = convert(problem.input, dtype, problem.direction == Direction::backward_data),
          .weight = convert(problem.weight, dtype, writes_weight),
          .bias = convert(problem.bias, detail::widened(dtype), writes_weight),
          .output = convert(problem.output, dtype, problem.direction == Direction::forward),
          .stream = problem.stream};
}

void copy_results(const ConvolutionProblem& to, const ConvolutionProblem& from) {
  const auto copy = [](const Tensor& result, const Tensor& computed) {
    if (!result.is_same(computed)) kernels::direct::copy(result, computed);
  };
  switch (to.direction) {
    case Direction::forward: copy(to.output, from.output); break;
    case Direction::backward_data: copy(to.input, from.input); break;
    case Direction::backward_weights:
      copy(to.weight, from.weight);
      copy(to.bias, from.bias);
      break;
  }
}

/// Runs the problem in `geometry`, which has less padding. The rest of the padding is added to a
/// copy of the input as explicit zeros.
bool convolve_padded_input(const ConvolutionProblem& problem,
                           const kernels::ConvolutionGeometry& geometry) {
  const Tensor& input = problem.input;
  const auto margin = [&](int64_t dim) {
    return problem.geometry.padding[dim - 2] - geometry.padding[dim - 2];
  };
  Shape shape = input.shape();
  for (int64_t dim = 2; dim < shape.size(); ++dim) shape[dim] += 2 * margin(dim);
  Strides strides = detail::contiguous_strides(shape);
  if (!input.is_contiguous()) {
    strides[1] = 1;
    for (int64_t dim = 2; dim < shape.size(); ++dim) strides[dim] *= shape[1];
  }
  int64_t corner = 0;
  for (int64_t dim = 2; dim < shape.size(); ++dim) corner += margin(dim) * strides[dim];
  const Tensor padded = detail::make_strided(shape, strides, input.dtype(), input.device());
  const Tensor inside = detail::alias(padded, input.shape(), strides, corner);

  if (problem.direction != Direction::backward_data) {
    kernels::direct::fill(padded, 0);
    kernels::direct::copy(inside, input);
  }
  if (!convolve_with_onednn({problem.direction, geometry, padded, problem.weight, problem.bias,
                             problem.output, problem.stream})) {
    return false;
  }
  if (problem.direction == Direction::backward_data) kernels::direct::copy(input, inside);
  return true;
}

bool try_onednn(const ConvolutionProblem& problem, DType dtype) {
  if (!onednn::computes_in(dtype)) return false;
  const auto geometry = onednn::trusted_geometry(problem);
  if (!geometry) return false;
  const ConvolutionProblem suited = converted(problem, dtype, true);
  const bool is_done = geometry->padding == problem.geometry.padding
                           ? convolve_with_onednn(suited)
                           : convolve_padded_input(suited, *geometry);
  if (!is_done) return false;
  copy_results(problem, suited);
  return true;
}

/// Whether the plugin's own loops beat oneDNN. oneDNN vectorises along the channels, so few or odd
/// channel counts leave lanes idle, and a 1x1 window does too little work to pay for its reorders.
/// The plugin's loops vectorise along the positions.
bool suits_own_loops(const ConvolutionProblem& problem) {
  const int64_t lanes = vector_loops().vector_bytes / int64_t{sizeof(float)};
  // oneDNN is quick at the groups of planes, but not at those of volumes.
  const bool is_volume = problem.weight.dim() == 5;
  if ((problem.geometry.groups > 1 && !is_volume) || problem.positions() < 4 * lanes) return false;
  if (!problem.input.is_contiguous() || !problem.output.is_contiguous()) return false;
  const int64_t filters = problem.weight.shape()[0];
  const int64_t channels = problem.weight.shape()[1];
  const auto filled = [&](int64_t count) {
    return static_cast<double>(count) / static_cast<double>(count + (-count & (lanes - 1)));
  };
  const bool is_pointwise = problem.weight.numel() == filters * channels;
  return filled(filters) * filled(channels) < 0.7 || (is_pointwise && channels <= 4 * lanes);
}

/// The same problem without a stream, but with an output of its own. A backward's is filled in.
ConvolutionProblem with_whole_output(ConvolutionProblem problem) {
  problem.output = detail::make_like(problem.output, float32);
  if (problem.direction != Direction::forward) {
    (*problem.stream)(problem.output.data_ptr<float>(), 0, problem.batch());
  }
  problem.stream = nullptr;
  return problem;
}

void run(const ConvolutionProblem& problem) {
  const DType dtype = problem.output.dtype();
  const DType wide = detail::widened(dtype);
  // Only the forward direction runs in bfloat16. oneDNN computes wrong bfloat16 gradients for some
  // dilations, narrow images and odd channel counts.
  if (dtype != wide && problem.direction == Direction::forward && try_onednn(problem, dtype)) {
    return;
  }
  if (!suits_own_loops(problem) && try_onednn(problem, wide)) return;
  if (problem.stream && !goes_image_by_image(problem)) {
    const ConvolutionProblem whole = with_whole_output(problem);
    run(whole);
    if (problem.direction == Direction::forward) {
      (*problem.stream)(whole.output.data_ptr<float>(), 0, problem.batch());
    }
    return;
  }
  // With a stride, each tap of the input's gradient is summed apart. Without one, a volume's is a
  // sum over all taps and filters, which in float32 would round more.
  const bool is_long_sum = problem.direction == Direction::backward_data &&
                           problem.weight.dim() == 5 &&
                           std::ranges::max(problem.geometry.stride) == 1;
  const ConvolutionProblem suited = converted(problem, is_long_sum ? float64 : wide, false);
  convolve_directly(suited);
  copy_results(problem, suited);
}

void run_both(const ConvolutionProblem& for_weight, ConvolutionProblem for_input) {
  if (!onednn::computes_in(detail::widened(for_weight.output.dtype())) ||
      suits_own_loops(for_weight) || suits_own_loops(for_input)) {
    if (for_weight.stream) {
      const ConvolutionProblem whole = with_whole_output(for_weight);
      for_input.output = whole.output;
      for_input.stream = nullptr;
      return run_both(whole, for_input);
    }
    run(for_weight);
    return run(for_input);
  }
  const ConvolutionProblem first = converted(for_weight, float32, true);
  for_input.output = first.output;
  const ConvolutionProblem second = converted(for_input, float32, true);
  if (!differentiate_with_onednn(first, second)) {
    run(first);
    run(second);
  }
  copy_results(for_weight, first);
  copy_results(for_input, second);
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
  convolution_into(nullptr, geometry, tensors);
}

void convolution_into(const OutputStream* stream, const kernels::ConvolutionGeometry& geometry,
                      const kernels::ConvolutionTensors& tensors) {
  run({Direction::forward, geometry, tensors.input, tensors.weight, tensors.bias, tensors.output,
       stream});
}

void convolution_backward(const kernels::ConvolutionGeometry& geometry,
                          const kernels::ConvolutionTensors& grads, const Tensor& input,
                          const Tensor& weight) {
  convolution_backward_from(nullptr, geometry, grads, input, weight);
}

void convolution_backward_from(const OutputStream* stream,
                               const kernels::ConvolutionGeometry& geometry,
                               const kernels::ConvolutionTensors& grads, const Tensor& input,
                               const Tensor& weight) {
  const ConvolutionProblem for_weight{
      Direction::backward_weights, geometry, input, grads.weight, grads.bias, grads.output, stream};
  const ConvolutionProblem for_input{
      Direction::backward_data, geometry, grads.input, weight, Tensor(), grads.output, stream};
  if (grads.weight.defined() && grads.input.defined()) return run_both(for_weight, for_input);
  if (grads.weight.defined()) run(for_weight);
  if (grads.input.defined()) run(for_input);
}

}  // namespace retape::cpu_backend
