// Brings a convolution's tensors into a size, dtype and layout that cuDNN accepts.

#include "convolution_plan.h"
#include "per_thread.h"
#include "retape/kernels/direct.h"
#include "retape/kernels/products.h"

namespace retape::cuda_backend {
namespace {

using kernels::ConvolutionGeometry;
using kernels::ConvolutionTensors;

struct ConvolutionArgs {
  Direction direction;
  const ConvolutionGeometry& geometry;
  Tensor input;
  Tensor weight;
  Tensor output;

  const Tensor& written() const {
    return direction == Direction::forward         ? output
           : direction == Direction::backward_data ? input
                                                   : weight;
  }
};

/// Converts a list that ends with one entry for each spatial dim. `most` is its length for three
/// spatial dims. cuDNN has no 1-d convolution, so a list for one spatial dim gets `height` inserted
/// to make it 2-d.
template <int most>
std::array<int, most> as_ints(Shape list, int64_t height) {
  if (list.size() == most - 2) list.insert(list.size() - 1, height);
  std::array<int, most> ints{};
  std::ranges::copy(list, ints.begin());
  return ints;
}

ConvolutionProblem problem_of(const ConvolutionArgs& args, DType dtype, bool channels_last) {
  return {.direction = args.direction,
          .dtype = dtype,
          .channels_last = channels_last,
          .allows_tf32 = dtype == float32 && cuda::get_allow_tf32().convolution,
          .is_deterministic = cuda::is_deterministic(),
          .rank = std::max(4, static_cast<int>(args.input.dim())),
          .groups = static_cast<int>(args.geometry.groups),
          .input = as_ints<5>(args.input.shape(), 1),
          .weight = as_ints<5>(args.weight.shape(), 1),
          .output = as_ints<5>(args.output.shape(), 1),
          .stride = as_ints<3>(args.geometry.stride, 1),
          .padding = as_ints<3>(args.geometry.padding, 0),
          .dilation = as_ints<3>(args.geometry.dilation, 1)};
}

/// Returns false, and says why in `refusal`, if cuDNN has no algorithm for this dtype and layout.
bool try_as(const ConvolutionArgs& args, DType dtype, bool channels_last, std::string& refusal) {
  const OnDevice on(args.output);
  ConvolutionPlan& plan = PlanCache<ConvolutionProblem, ConvolutionPlan>::find(
      on, problem_of(args, dtype, channels_last));
  if (plan.has_candidates()) {
    const auto prepare = [&](const Tensor& tensor, Direction written_in) {
      return (written_in == args.direction ? dnn::to_write : dnn::to_read)(tensor, dtype,
                                                                           channels_last);
    };
    const ConvolutionArgs ready{
        args.direction, args.geometry, prepare(args.input, Direction::backward_data),
        prepare(args.weight, Direction::backward_filter), prepare(args.output, Direction::forward)};
    if (plan.run(on, {ready.input.data_ptr(), ready.weight.data_ptr(), ready.output.data_ptr()})) {
      dnn::write_back(args.written(), ready.written());
      return true;
    }
  }
  refusal = plan.refusal();
  return false;
}

int64_t elements_to_copy(const ConvolutionArgs& args, bool channels_last) {
  int64_t count = 0;
  for (const Tensor* tensor : {&args.input, &args.weight, &args.output}) {
    if (!dnn::is_ready(*tensor, tensor->dtype(), channels_last)) count += tensor->numel();
  }
  return count;
}

void run_whole(const ConvolutionArgs& args) {
  const DType dtype = args.output.dtype();
  const DType wide = detail::widened(dtype);
  // All three tensors must have the same layout, so choose the one that needs less copying. For
  // float64, cuDNN is reliable only in the contiguous layout.
  const bool channels_last =
      dtype != float64 && elements_to_copy(args, true) < elements_to_copy(args, false);
  std::string refusal;
  if (channels_last && try_as(args, dtype, true, refusal)) return;
  if (try_as(args, dtype, false, refusal)) return;
  if (wide != dtype && try_as(args, wide, false, refusal)) return;
  detail::fail<DeviceError>(
      "convolution: cuDNN has no {}algorithm for an input of shape {} and a weight of shape {} in "
      "{}: {}",
      cuda::is_deterministic() ? "deterministic " : "", args.input.shape(), args.weight.shape(),
      dtype, refusal);
}

/// Splits the batch if it has more samples or elements than cuDNN can count.
void run(const ConvolutionArgs& args) {
  const int64_t batch = args.input.size(0);
  const int64_t sample = std::max(args.input.numel(), args.output.numel()) / batch;
  RETAPE_CHECK(std::max(sample, args.weight.numel()) <= largest_library_size, ShapeError,
               "convolution: on cuda the weight and each sample have at most {} elements, but the "
               "input is {}, the weight {} and the output {}",
               largest_library_size, args.input.shape(), args.weight.shape(), args.output.shape());
  const int64_t step = std::min(largest_library_size / sample, largest_library_batch);
  if (batch <= step) return run_whole(args);

  const bool sums_parts = args.direction == Direction::backward_filter;
  Tensor total;
  if (sums_parts) {
    total = kernels::direct::fill(
        detail::make_like(args.weight, detail::widened(args.weight.dtype())), 0);
  }
  for (int64_t first = 0; first < batch; first += step) {
    run_whole({args.direction, args.geometry, kernels::direct::narrow(args.input, 0, first, step),
               args.weight, kernels::direct::narrow(args.output, 0, first, step)});
    if (sums_parts) kernels::direct::map<pointwise::Add>(total, total, args.weight);
  }
  if (sums_parts) kernels::direct::copy(args.weight, total);
}

// cuDNN's kernels for the bias are slower than an ordinary addition and sum.

void convolution(const ConvolutionGeometry& geometry, const ConvolutionTensors& tensors) {
  run({Direction::forward, geometry, tensors.input, tensors.weight, tensors.output});
  if (!tensors.bias.defined()) return;
  Shape per_channel = Shape::filled(tensors.output.dim() - 1, 1);
  per_channel[0] = tensors.bias.numel();
  const Tensor bias = kernels::direct::view(kernels::direct::contiguous(tensors.bias), per_channel);
  kernels::direct::map<pointwise::Add>(tensors.output, tensors.output, bias);
}

void convolution_backward(const ConvolutionGeometry& geometry, const ConvolutionTensors& grads,
                          const Tensor& input, const Tensor& weight) {
  if (grads.input.defined()) {
    run({Direction::backward_data, geometry, grads.input, weight, grads.output});
  }
  if (grads.weight.defined()) {
    run({Direction::backward_filter, geometry, input, grads.weight, grads.output});
  }
  if (!grads.bias.defined()) return;
  Dims summed = 0;
  for (int64_t dim = 2; dim < grads.output.dim(); ++dim) summed.push_back(dim);
  const Tensor totals = kernels::direct::sum(grads.output, summed);
  kernels::direct::copy(grads.bias, kernels::direct::view(totals, grads.bias.shape()));
}

}  // namespace

void install_convolution() {
  kernels::convolution.set(DeviceType::cuda, convolution);
  kernels::convolution_backward.set(DeviceType::cuda, convolution_backward);
}

}  // namespace retape::cuda_backend
