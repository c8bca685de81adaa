#include <algorithm>

#include "dnn.h"
#include "streams.h"

namespace simulator {
namespace {

enum class Target { output, input, weight };

struct Descriptors {
  cudnnTensorDescriptor_t input;
  cudnnFilterDescriptor_t weight;
  cudnnConvolutionDescriptor_t convolution;
  cudnnTensorDescriptor_t output;
};

struct Convolution {
  Target target;
  cudnnDataType_t type;
  cudnnMathType_t math;
  Layout input, weight, output;
  int groups;
  int padding[3], stride[3], dilation[3];
};

Convolution read_convolution(Target target, const Descriptors& from) {
  const auto succeeds = [](cudnnStatus_t status) { insist(status == 0, status); };
  const Array input = read_tensor(from.input);
  const Array output = read_tensor(from.output);
  Convolution c{target, input.type, {}, input.layout, {}, output.layout, 0, {}, {}, {}};

  cudnnDataType_t weight_type;
  cudnnTensorFormat_t format;
  int rank = 0;
  int sizes[CUDNN_DIM_MAX];
  succeeds(REAL(cudnnGetFilterNdDescriptor)(from.weight, CUDNN_DIM_MAX, &weight_type, &format,
                                            &rank, sizes));
  c.weight = packed({sizes, sizes + rank}, format);

  int spatial = 0;
  cudnnConvolutionMode_t mode;
  cudnnDataType_t compute;
  succeeds(REAL(cudnnGetConvolutionNdDescriptor)(from.convolution, 3, &spatial, c.padding, c.stride,
                                                 c.dilation, &mode, &compute));
  succeeds(REAL(cudnnGetConvolutionGroupCount)(from.convolution, &c.groups));
  succeeds(REAL(cudnnGetConvolutionMathType)(from.convolution, &c.math));
  if (mode != CUDNN_CROSS_CORRELATION) die("only cross-correlation is simulated");
  if (c.type == CUDNN_DATA_FLOAT && c.math == CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION) {
    die("cuDNN was allowed to round float32 to float16");
  }

  insist(rank == spatial + 2 && output.type == c.type && weight_type == c.type, bad_parameter);
  succeeds(REAL(cudnnGetConvolutionNdForwardOutputDim)(from.convolution, from.input, from.weight,
                                                       rank, sizes));
  insist(c.output.sizes == std::vector<int64_t>(sizes, sizes + rank) &&
             c.input.sizes[1] == c.weight.sizes[1] * c.groups && c.weight.sizes[0] % c.groups == 0,
         bad_parameter);
  insist(compute == (c.type == CUDNN_DATA_DOUBLE ? c.type : CUDNN_DATA_FLOAT), not_supported);
  insist(c.input.strides == packed(c.input.sizes, format).strides &&
             c.output.strides == packed(c.output.sizes, format).strides,
         not_supported);

  // The simulated library has no kernel for channels last in float64 or in groups, for bfloat16 in
  // three dims, or for long batches.
  insist(format == CUDNN_TENSOR_NCHW || (c.type != CUDNN_DATA_DOUBLE && c.groups == 1),
         not_supported);
  insist(c.type != CUDNN_DATA_BFLOAT16 || spatial == 2, not_supported);
  insist(c.input.sizes[0] <= 65535, not_supported);
  return c;
}

// Each pass has four algorithms, which the search ranks in this order. The first wants more
// workspace than is sensible. The second is offered for any problem, but runs only with strides of
// one. Backward, those numbered 3 and 0 add in an order that changes.
constexpr int algorithms[] = {2, 3, 0, 1};

bool is_deterministic(Target target, int algorithm) {
  return target == Target::output || algorithm == 1 || algorithm == 2;
}

size_t workspace_bytes(const Convolution& c, int algorithm) {
  insist(std::ranges::count(algorithms, algorithm) == 1, not_supported);
  if (algorithm == 2) return size_t{1} << 30;
  return algorithm == 0 ? 0 : 4 * c.weight.count();
}

template <class Perf>
cudnnStatus_t search(cudnnHandle_t handle, Target target, const Descriptors& descriptors,
                     int wanted, int* count, Perf* ranked) {
  return cudnn_call(handle, [&] {
    insist(wanted > 0, bad_parameter);
    const Convolution c = read_convolution(target, descriptors);
    *count = std::min<int>(wanted, std::size(algorithms));
    for (int i = 0; i < *count; ++i) {
      ranked[i] = {};
      ranked[i].algo = static_cast<decltype(Perf::algo)>(algorithms[i]);
      ranked[i].determinism =
          is_deterministic(target, algorithms[i]) ? CUDNN_DETERMINISTIC : CUDNN_NON_DETERMINISTIC;
      // A caller must not rely on the workspace size or the math type that a search reports.
      ranked[i].memory = workspace_bytes(c, algorithms[i]) / 2;
      ranked[i].mathType = CUDNN_DEFAULT_MATH;
    }
  });
}

cudnnStatus_t measure(cudnnHandle_t handle, Target target, const Descriptors& descriptors,
                      int algorithm, size_t* bytes) {
  return cudnn_call(
      handle, [&] { *bytes = workspace_bytes(read_convolution(target, descriptors), algorithm); });
}

/// For each tap and output position, the place in an input channel, or -1 in the padding.
std::vector<int64_t> sources_of(const Convolution& c) {
  std::vector<int64_t> sources;
  for (int64_t tap = 0; tap < c.weight.count(2); ++tap) {
    for (int64_t position = 0; position < c.output.count(2); ++position) {
      int64_t source = 0;
      for (size_t dim = 2; dim < c.input.sizes.size() && source >= 0; ++dim) {
        const auto index = [&](const Layout& layout, int64_t flat) {
          return flat / layout.count(dim + 1) % layout.sizes[dim];
        };
        const int64_t at = index(c.output, position) * c.stride[dim - 2] +
                           index(c.weight, tap) * c.dilation[dim - 2] - c.padding[dim - 2];
        source = at >= 0 && at < c.input.sizes[dim] ? source * c.input.sizes[dim] + at : -1;
      }
      sources.push_back(source);
    }
  }
  return sources;
}

/// Adds what one tap of the weight contributes between an input plane and an output plane.
template <class T>
void add_tap(Target target, T* x, T& w, T* y, const int64_t* sources, int64_t positions) {
  T total = 0;
  for (int64_t at = 0; at < positions; ++at) {
    if (sources[at] < 0) continue;
    switch (target) {
      case Target::output: y[at] += w * x[sources[at]]; break;
      case Target::input: x[sources[at]] += w * y[at]; break;
      case Target::weight: total += y[at] * x[sources[at]]; break;
    }
  }
  if (target == Target::weight) w += total;
}

template <class T>
void convolve(const Convolution& c, T* x, T* w, T* y, bool backwards) {
  const std::vector<int64_t> sources = sources_of(c);
  const int64_t taps = c.weight.count(2);
  const int64_t positions = c.output.count(2);
  const int64_t filters = c.weight.sizes[0];
  const int64_t channels = c.weight.sizes[1];
  const int64_t planes = c.output.sizes[0] * filters;
  for (int64_t step = 0; step < planes; ++step) {
    const int64_t plane = backwards ? planes - 1 - step : step;
    const int64_t filter = plane % filters;
    const int64_t first_channel =
        (plane / filters * c.groups + filter / (filters / c.groups)) * channels;
    for (int64_t channel = 0; channel < channels; ++channel) {
      T* const image = x + (first_channel + channel) * c.input.count(2);
      for (int64_t tap = 0; tap < taps; ++tap) {
        add_tap(c.target, image, w[(filter * channels + channel) * taps + tap],
                y + plane * positions, &sources[tap * positions], positions);
      }
    }
  }
}

struct Arguments {
  int algorithm;
  const void *alpha, *beta;
  const void *input, *weight, *output;
  void* written;
  void* workspace;
  size_t workspace_bytes;
};

template <class T>
void compute(const Convolution& c, const Arguments& given, const Access& access) {
  static bool backwards = false;
  backwards = !backwards;
  access.scribble(given.workspace, given.workspace_bytes);
  const auto values = [&](Target role, const void* data, const Layout& layout) {
    if (role == c.target) return std::vector<Wide<T>>(layout.count());
    return access.read<T>(data, layout, c.math != CUDNN_FMA_MATH);
  };
  auto x = values(Target::input, given.input, c.input);
  auto w = values(Target::weight, given.weight, c.weight);
  auto y = values(Target::output, given.output, c.output);
  convolve(c, x.data(), w.data(), y.data(),
           backwards && !is_deterministic(c.target, given.algorithm));
  switch (c.target) {
    case Target::output: return access.write<T>(given.written, c.output, y);
    case Target::input: return access.write<T>(given.written, c.input, x);
    case Target::weight: return access.write<T>(given.written, c.weight, w);
  }
}

cudnnStatus_t execute(cudnnHandle_t handle, Target target, const Descriptors& descriptors,
                      const Arguments& given) {
  return cudnn_call(handle, [&] {
    const Convolution c = read_convolution(target, descriptors);
    insist(given.algorithm != 3 || c.stride[0] * c.stride[1] == 1, not_supported);
    if (given.workspace_bytes < workspace_bytes(c, given.algorithm)) {
      die("a convolution was given less workspace than cuDNN asked for");
    }
    check_arguments(c.type, given.alpha, given.beta,
                    {given.input, given.weight, given.output, given.workspace});
    with_type(c.type, [&]<class T>(T /*element*/) {
      enqueue(handle->stream,
              [=, access = Access{"a cuDNN convolution"}] { compute<T>(c, given, access); });
    });
  });
}

}  // namespace
}  // namespace simulator

using namespace simulator;

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w,
    cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t y, int wanted, int* count,
    cudnnConvolutionFwdAlgoPerf_t* ranked) {
  return search(handle, Target::output, {x, w, convolution, y}, wanted, count, ranked);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t x, int wanted, int* count,
    cudnnConvolutionBwdDataAlgoPerf_t* ranked) {
  return search(handle, Target::input, {x, w, convolution, y}, wanted, count, ranked);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t convolution, cudnnFilterDescriptor_t w, int wanted, int* count,
    cudnnConvolutionBwdFilterAlgoPerf_t* ranked) {
  return search(handle, Target::weight, {x, w, convolution, y}, wanted, count, ranked);
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w,
    cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t y,
    cudnnConvolutionFwdAlgo_t algorithm, size_t* bytes) {
  return measure(handle, Target::output, {x, w, convolution, y}, algorithm, bytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t x,
    cudnnConvolutionBwdDataAlgo_t algorithm, size_t* bytes) {
  return measure(handle, Target::input, {x, w, convolution, y}, algorithm, bytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t convolution, cudnnFilterDescriptor_t w,
    cudnnConvolutionBwdFilterAlgo_t algorithm, size_t* bytes) {
  return measure(handle, Target::weight, {x, w, convolution, y}, algorithm, bytes);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha,
                                      cudnnTensorDescriptor_t x, const void* input,
                                      cudnnFilterDescriptor_t w, const void* weight,
                                      cudnnConvolutionDescriptor_t convolution,
                                      cudnnConvolutionFwdAlgo_t algorithm, void* workspace,
                                      size_t bytes, const void* beta, cudnnTensorDescriptor_t y,
                                      void* output) {
  return execute(handle, Target::output, {x, w, convolution, y},
                 {algorithm, alpha, beta, input, weight, output, output, workspace, bytes});
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void* alpha,
                                           cudnnFilterDescriptor_t w, const void* weight,
                                           cudnnTensorDescriptor_t y, const void* output,
                                           cudnnConvolutionDescriptor_t convolution,
                                           cudnnConvolutionBwdDataAlgo_t algorithm, void* workspace,
                                           size_t bytes, const void* beta,
                                           cudnnTensorDescriptor_t x, void* input) {
  return execute(handle, Target::input, {x, w, convolution, y},
                 {algorithm, alpha, beta, input, weight, output, input, workspace, bytes});
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void* alpha,
                                             cudnnTensorDescriptor_t x, const void* input,
                                             cudnnTensorDescriptor_t y, const void* output,
                                             cudnnConvolutionDescriptor_t convolution,
                                             cudnnConvolutionBwdFilterAlgo_t algorithm,
                                             void* workspace, size_t bytes, const void* beta,
                                             cudnnFilterDescriptor_t w, void* weight) {
  return execute(handle, Target::weight, {x, w, convolution, y},
                 {algorithm, alpha, beta, input, weight, output, weight, workspace, bytes});
}
