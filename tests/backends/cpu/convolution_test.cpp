#include <limits>
#include <vector>

#include "convolution_problem.h"
#include "exact_operands.h"

using rt::kernels::ConvolutionGeometry;
using rt::kernels::ConvolutionTensors;
using rt::testing::differences;
using rt::testing::laid_out;
using rt::testing::Layout;
using rt::testing::Problem;
using rt::testing::small_integers;

namespace {

// clang-format off
const std::vector<Problem> planar_problems{
    // input          weight          stride  padding dilation groups
    {{1, 1, 1, 1},    {1, 1, 1, 1},   {{1, 1}, {0, 0}, {1, 1}}},
    {{2, 3, 7, 6},    {4, 3, 3, 2},   {{1, 1}, {0, 0}, {1, 1}}},
    {{6, 1, 14, 15},  {32, 1, 3, 3},  {{1, 1}, {1, 1}, {1, 1}}},
    {{17, 17, 12, 11}, {5, 17, 3, 3}, {{1, 1}, {1, 1}, {1, 1}}},  // in uneven shares
    {{5, 32, 5, 5},   {16, 32, 3, 3}, {{1, 1}, {1, 1}, {1, 1}}},  // the whole batch at once
    {{2, 16, 9, 8},   {20, 16, 1, 1}, {{2, 2}, {0, 0}, {1, 1}}},
    {{2, 4, 5, 5},    {3, 4, 1, 1},   {{1, 2}, {3, 2}, {1, 1}}},  // windows wholly in the padding
    {{2, 16, 2, 3},   {16, 16, 5, 5}, {{1, 1}, {2, 4}, {1, 1}}},
    {{2, 5, 13, 12},  {6, 5, 3, 2},   {{2, 3}, {2, 1}, {2, 3}}},
    {{2, 16, 11, 11}, {16, 16, 2, 2}, {{3, 3}, {0, 0}, {1, 1}}},  // input that no window reads
    {{2, 6, 13, 12},  {9, 2, 3, 3},   {{1, 1}, {1, 1}, {1, 1}, 3}},
    {{2, 32, 6, 6},   {32, 16, 3, 3}, {{1, 1}, {2, 2}, {2, 2}, 2}},
    {{2, 20, 12, 12}, {20, 1, 3, 3},  {{1, 1}, {1, 1}, {1, 1}, 20}},
    {{3, 4, 9, 9},    {8, 1, 3, 3},   {{2, 2}, {1, 1}, {2, 2}, 4}},
    {{3, 20, 39, 31}, {2, 20, 3, 3},  {{1, 1}, {1, 1}, {1, 1}}},  // several tiles of patches
    {{2, 3, 131, 75}, {7, 3, 5, 3},   {{2, 2}, {2, 1}, {1, 1}}},
    {{1, 2, 4, 4201}, {3, 2, 2, 3},   {{1, 2}, {1, 2}, {1, 1}}},  // tiles within a line
    {{2, 2, 3, 2101}, {3, 2, 3, 2},   {{1, 1}, {3, 0}, {1, 3}}},
    {{2, 3, 30, 29},  {5, 3, 4, 4},   {{3, 3}, {2, 2}, {1, 1}}},
    {{6, 16, 12, 12}, {16, 16, 3, 3}, {{1, 1}, {1, 1}, {1, 1}}},  // an image at a time
    {{6, 16, 5, 5},   {16, 16, 3, 3}, {{1, 1}, {1, 1}, {1, 1}}},  // a share of the batch at a time
    // oneDNN has only reference code for these.
    {{2, 34, 7, 11},  {2, 17, 5, 9},  {{1, 1}, {5, 5}, {1, 1}, 2}},
    {{1, 16, 15, 32}, {1, 16, 7, 7},  {{2, 1}, {5, 5}, {1, 2}}},
    // Left to itself, oneDNN gets bfloat16's gradients wrong or overruns its scratchpad.
    {{2, 17, 17, 32}, {17, 1, 3, 3},  {{1, 1}, {0, 0}, {2, 1}, 17}},
    {{2, 16, 14, 1},  {3, 16, 2, 2},  {{3, 3}, {1, 1}, {1, 1}}},
    {{4, 17, 19, 1},  {8, 17, 3, 3},  {{2, 2}, {1, 1}, {1, 1}}},
    {{1, 8, 6, 10},   {3, 8, 1, 1},   {{1, 1}, {0, 0}, {1, 1}}},
    {{4, 3, 20, 14},  {8, 3, 1, 1},   {{2, 2}, {0, 0}, {1, 1}}},
};

const std::vector<Problem> other_problems{
    {{3, 4, 20},        {5, 4, 3},         {{1}, {1}, {1}}},
    {{2, 18, 300},      {16, 9, 4},        {{2}, {3}, {2}, 2}},
    {{2, 3, 5, 6, 7},   {4, 3, 2, 3, 2},   {{1, 1, 1}, {1, 1, 0}, {1, 1, 1}}},
    {{1, 16, 6, 5, 7},  {18, 8, 2, 2, 3},  {{2, 1, 2}, {1, 0, 2}, {2, 2, 1}, 2}},
    // With the padding left to it, oneDNN gets these wrong or overruns a buffer.
    {{2, 32, 75},       {2, 32, 3},        {{2}, {28}, {14}}},
    {{1, 16, 33, 4},    {16, 1, 9, 3},     {{2, 2}, {4, 1}, {1, 1}, 16}},
    {{1, 16, 45, 2},    {16, 1, 32, 1},    {{1, 1}, {16, 0}, {1, 1}, 16}},
    {{1, 16, 46, 2},    {16, 1, 32, 1},    {{2, 1}, {16, 0}, {1, 1}, 16}},
    {{1, 16, 7, 3, 4},  {16, 16, 7, 1, 1}, {{2, 1, 1}, {3, 0, 0}, {1, 1, 1}}},
    {{2, 20, 24, 5},    {3, 20, 40, 1},    {{2, 1}, {17, 0}, {1, 1}}},
    {{4, 1, 1, 3, 10},  {48, 1, 3, 3, 3},  {{3, 3, 3}, {1, 1, 1}, {1, 1, 1}}},
};
// clang-format on

/// `given.output` is the output's gradient. Returns the output and the other three's gradients.
ConvolutionTensors reference(const Problem& problem, const ConvolutionTensors& given) {
  const auto input = given.input.to_vector<double>();
  const auto weight = given.weight.to_vector<double>();
  const auto bias = given.bias.to_vector<double>();
  const auto grad = given.output.to_vector<double>();
  std::vector<double> input_grad(input.size());
  std::vector<double> weight_grad(weight.size());
  std::vector<double> bias_grad(bias.size());
  std::vector<double> output(grad.size());

  const int64_t filters = problem.weight[0];
  const int64_t channels = problem.weight[1];
  const int64_t area = given.input.numel() / problem.input[0] / problem.input[1];
  const int64_t positions = given.output.numel() / problem.input[0] / filters;
  const int64_t taps = given.weight.numel() / filters / channels;
  const std::vector<int64_t> sources = sources_of(problem, positions, taps);
  for (int64_t out = 0; out < given.output.numel(); ++out) {
    const int64_t filter = out / positions % filters;
    const int64_t first_channel = out / positions / filters * problem.input[1] +
                                  filter / (filters / problem.geometry.groups) * channels;
    output[out] = bias[filter];
    bias_grad[filter] += grad[out];
    for (int64_t entry = 0; entry < channels * taps; ++entry) {
      const int64_t source = sources[out % positions * taps + entry % taps];
      if (source < 0) continue;
      const int64_t x = (first_channel + entry / taps) * area + source;
      const int64_t w = filter * channels * taps + entry;
      output[out] += input[x] * weight[w];
      input_grad[x] += grad[out] * weight[w];
      weight_grad[w] += grad[out] * input[x];
    }
  }
  return {rt::tensor(input_grad, problem.input), rt::tensor(weight_grad, problem.weight),
          rt::tensor(bias_grad), rt::tensor(output, problem.output())};
}

ConvolutionTensors laid_out(const ConvolutionTensors& tensors, rt::DType dtype, Layout layout) {
  return {laid_out(tensors.input, dtype, layout), laid_out(tensors.weight, dtype, layout),
          laid_out(tensors.bias, dtype, layout), laid_out(tensors.output, dtype, layout)};
}

template <class Make>
ConvolutionTensors tensors_for(const Problem& problem, const Make& make) {
  return {make(problem.input), make(problem.weight), make(problem.weight[0]),
          make(problem.output())};
}

ConvolutionTensors integers_for(const Problem& problem) {
  return tensors_for(problem, [](const rt::Shape& shape) { return small_integers(shape); });
}

ConvolutionTensors through_conv2d(const Problem& problem, const ConvolutionTensors& given) {
  const auto leaf = [](const rt::Tensor& x) {
    return x.defined() ? x.detach().requires_grad_() : x;
  };
  const auto pair = [](const rt::Shape& sizes) { return rt::Size2(sizes[0], sizes[1]); };
  const rt::Tensor input = leaf(given.input);
  const rt::Tensor weight = leaf(given.weight);
  const rt::Tensor bias = leaf(given.bias);
  const auto& [stride, padding, dilation, groups] = problem.geometry;
  const rt::Tensor output =
      rt::conv2d(input, weight, bias, {pair(stride), pair(padding), pair(dilation), groups});
  output.backward(given.output);
  return {input.grad(), weight.grad(), bias.defined() ? bias.grad() : bias, output.detach()};
}

/// The kernels take ranks and layouts of results that conv2d does not give them.
ConvolutionTensors through_kernels(const Problem& problem, const ConvolutionTensors& given,
                                   Layout layout) {
  const auto unwritten = [](const rt::Shape& shape) {
    return rt::full(shape, std::numeric_limits<float>::quiet_NaN());
  };
  ConvolutionTensors results =
      laid_out(tensors_for(problem, unwritten), given.input.dtype(), layout);
  rt::kernels::convolution.on(given.input)(problem.geometry,
                                           {given.input, given.weight, given.bias, results.output});
  rt::kernels::convolution_backward.on(given.input)(
      problem.geometry, {results.input, results.weight, results.bias, given.output}, given.input,
      given.weight);
  return results;
}

void check_equal(const ConvolutionTensors& actual, const ConvolutionTensors& expected) {
  CHECK(differences(actual.output, expected.output) == 0);
  CHECK(differences(actual.input, expected.input) == 0);
  CHECK(differences(actual.weight, expected.weight) == 0);
  if (actual.bias.defined()) CHECK(differences(actual.bias, expected.bias) == 0);
}

}  // namespace

TEST_SUITE_BEGIN("products");

TEST_CASE("convolution and its gradients match plain loops") {
  for (const Problem& problem : planar_problems) {
    const ConvolutionTensors given = integers_for(problem);
    const ConvolutionTensors expected = reference(problem, given);
    for (const rt::DType dtype : {rt::float32, rt::float64, rt::bfloat16, rt::float16}) {
      for (const Layout layout : {Layout::contiguous, Layout::channels_last, Layout::gaps}) {
        const ConvolutionTensors tensors = laid_out(given, dtype, layout);
        INFO(fmt::format("{}: {} by {} with {}", dtype, problem.input, tensors.input.stride(),
                         problem.weight));
        check_equal(through_conv2d(problem, tensors), expected);
      }
    }
  }
}

TEST_CASE("convolution without a bias is right on any number of threads") {
  for (const Problem& problem : planar_problems) {
    ConvolutionTensors given = integers_for(problem);
    given.bias.zero_();
    const ConvolutionTensors expected = reference(problem, given);
    for (const int count : {1, 3}) {
      const rt::testing::Threads threads(count);
      for (const rt::DType dtype : {rt::float32, rt::float64}) {
        ConvolutionTensors tensors = laid_out(given, dtype, Layout::contiguous);
        tensors.bias = rt::Tensor();
        INFO(
            fmt::format("{} threads, {}: {} with {}", count, dtype, problem.input, problem.weight));
        check_equal(through_conv2d(problem, tensors), expected);
      }
    }
  }
}

TEST_CASE("convolution kernels take one to three spatial dims and mixed layouts") {
  std::vector<Problem> problems = other_problems;
  problems.push_back(planar_problems[3]);
  for (const Problem& problem : problems) {
    const ConvolutionTensors given = integers_for(problem);
    const ConvolutionTensors expected = reference(problem, given);
    for (const rt::DType dtype : {rt::float32, rt::float64, rt::bfloat16}) {
      for (const Layout from : {Layout::contiguous, Layout::channels_last}) {
        for (const Layout to : {Layout::contiguous, Layout::channels_last, Layout::reversed}) {
          INFO(fmt::format("{}: {} with {}, from layout {} to {}", dtype, problem.input,
                           problem.weight, static_cast<int>(from), static_cast<int>(to)));
          check_equal(through_kernels(problem, laid_out(given, dtype, from), to), expected);
        }
      }
    }
  }
}

TEST_CASE("convolution repeats its results bit for bit") {
  const rt::testing::Threads threads(3);
  for (const Problem& problem : planar_problems) {
    for (const rt::DType dtype : {rt::float32, rt::float64}) {
      const ConvolutionTensors given = tensors_for(
          problem, [&](const rt::Shape& shape) { return rt::randn(shape, {.dtype = dtype}); });
      const ConvolutionTensors first = through_conv2d(problem, given);
      for (int turn = 0; turn < 3; ++turn) check_equal(through_conv2d(problem, given), first);
    }
  }
}

TEST_SUITE_END();
