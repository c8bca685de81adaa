#include "backends/cpu/exact_operands.h"
#include "backends/cuda/placement.h"
#include "retape/core/cuda.h"
#include "retape/kernels/products.h"

namespace retape::testing {
namespace {

using kernels::ConvolutionGeometry;
using kernels::ConvolutionTensors;

struct Problem {
  Shape input;
  Shape weight;
  ConvolutionGeometry geometry;

  Shape output() const {
    Shape shape{input[0], weight[0]};
    for (int64_t dim = 0; dim < geometry.stride.size(); ++dim) {
      const int64_t reach = geometry.dilation[dim] * (weight[dim + 2] - 1) + 1;
      const int64_t room = input[dim + 2] + 2 * geometry.padding[dim] - reach;
      shape.push_back(room / geometry.stride[dim] + 1);
    }
    return shape;
  }

  /// Its `output` is the output's gradient.
  template <class Make>
  ConvolutionTensors tensors(const Make& make) const {
    return {make(input), make(weight), make(weight[0]), make(output())};
  }
};

// clang-format off
const std::vector<Problem> problems{
    // input           weight            stride     padding    dilation   groups
    {{1, 1, 1, 1},     {1, 1, 1, 1},     {{1, 1},    {0, 0},    {1, 1}}},
    {{2, 3, 7, 6},     {4, 3, 3, 2},     {{1, 1},    {0, 0},    {1, 1}}},
    {{3, 1, 6, 5},     {8, 1, 3, 3},     {{1, 1},    {1, 1},    {1, 1}}},
    {{2, 8, 5, 5},     {8, 8, 3, 3},     {{1, 1},    {1, 1},    {1, 1}}},
    {{2, 4, 5, 5},     {3, 4, 1, 1},     {{1, 2},    {3, 2},    {1, 1}}},  // windows in the padding
    {{2, 3, 9, 8},     {2, 3, 3, 2},     {{2, 3},    {2, 1},    {2, 3}}},
    {{2, 2, 7, 7},     {3, 2, 2, 2},     {{3, 3},    {0, 0},    {1, 1}}},  // input that none reads
    {{2, 6, 5, 4},     {9, 2, 3, 3},     {{1, 1},    {1, 1},    {1, 1},    3}},
    {{3, 4, 6, 6},     {8, 1, 3, 3},     {{2, 2},    {1, 1},    {2, 2},    4}},
    {{3, 4, 11},       {5, 4, 3},        {{1},       {1},       {1}}},
    {{2, 6, 21},       {4, 3, 4},        {{2},       {3},       {2},       2}},
    {{2, 3, 3, 4, 5},  {4, 3, 2, 3, 2},  {{1, 1, 1}, {1, 1, 0}, {1, 1, 1}}},
    {{1, 4, 5, 4, 5},  {6, 2, 2, 2, 3},  {{2, 1, 2}, {1, 0, 2}, {2, 2, 1}, 2}},
};
// clang-format on

constexpr Placement plain{"plain"};
constexpr Placement channels_last{.name = "channels last", .order = Placement::channels_last};
constexpr Placement transposed{.name = "transposed", .order = Placement::last_two_swapped};
constexpr Placement misaligned{.name = "misaligned", .offset = 1};
constexpr Placement with_gaps{.name = "with gaps", .step = 2};

template <class Function>
ConvolutionTensors map(const ConvolutionTensors& tensors, const Function& function) {
  return {function(tensors.input), function(tensors.weight), function(tensors.bias),
          function(tensors.output)};
}

/// Writes the output, and the gradients of the other three.
ConvolutionTensors all_passes(const Problem& problem, const ConvolutionTensors& given,
                              const ConvolutionTensors& results) {
  kernels::convolution.on(given.input)(problem.geometry,
                                       {given.input, given.weight, given.bias, results.output});
  kernels::convolution_backward.on(given.input)(
      problem.geometry, {results.input, results.weight, results.bias, given.output}, given.input,
      given.weight);
  return map(results, [](const Tensor& x) { return x.cpu(); });
}

ConvolutionTensors on_cpu(const Problem& problem, const ConvolutionTensors& given) {
  return all_passes(problem, map(given, [](const Tensor& x) { return x.to(float64); }),
                    map(given, [](const Tensor& x) { return empty_like(x).to(float64); }));
}

ConvolutionTensors convolved_on_card(const Problem& problem, const ConvolutionTensors& given,
                                     DType dtype, const Placement& read = plain,
                                     const Placement& written = plain) {
  return all_passes(
      problem, map(given, [&](const Tensor& x) { return on_card(x.to(dtype), read); }),
      map(given, [&](const Tensor& x) { return on_card(full_like(x, nan).to(dtype), written); }));
}

/// Winograd's and Fourier's methods spread the rounding of the largest value over all of them.
void check_agree(const ConvolutionTensors& actual, const ConvolutionTensors& expected) {
  const DType dtype = actual.output.dtype();
  const double error = dtype == float64   ? 1e-13
                       : dtype == float32 ? 1e-5
                       : dtype == float16 ? 4e-3
                                          : 1.6e-2;
  for (const auto part : {&ConvolutionTensors::output, &ConvolutionTensors::input,
                          &ConvolutionTensors::weight, &ConvolutionTensors::bias}) {
    const auto largest = (expected.*part).abs().max().item<double>();
    CHECK_CLOSE((actual.*part).to(float64), expected.*part, {0, error * largest});
  }
}

ConvolutionTensors integers_for(const Problem& problem) {
  return problem.tensors([](const Shape& shape) { return small_integers(shape); });
}

ConvolutionTensors noise_for(const Problem& problem) {
  return problem.tensors([](const Shape& shape) { return randn(shape); });
}

}  // namespace

// It comes first, since the peak that it reads never falls.
TEST_CASE("a small convolution takes a bounded workspace") {
  const int64_t bound = cuda::max_memory_allocated() + (257 << 20);
  convolved_on_card(problems[3], integers_for(problems[3]), float32);
  CHECK_LT(cuda::max_memory_allocated(), bound);
}

TEST_CASE("convolutions and their gradients agree in every dtype, geometry and layout") {
  const std::pair<Placement, Placement> layouts[] = {
      {plain, plain},         {channels_last, channels_last}, {channels_last, plain},
      {plain, channels_last}, {misaligned, misaligned},       {with_gaps, transposed}};
  for (const Problem& problem : problems) {
    const ConvolutionTensors given = integers_for(problem);
    const ConvolutionTensors expected = on_cpu(problem, given);
    for (const DType dtype : {float16, bfloat16, float32, float64}) {
      for (const auto& layout : layouts) {
        INFO(fmt::format("{} with {} in {}, from {} to {}", problem.input, problem.weight, dtype,
                         layout.first.name, layout.second.name));
        check_agree(convolved_on_card(problem, given, dtype, layout.first, layout.second),
                    expected);
      }
    }
  }
}

TEST_CASE("a batch may be longer than a grid") {
  const Problem problem{{66001, 1, 3}, {1, 1, 2}, {{1}, {0}, {1}}};
  const ConvolutionTensors given = integers_for(problem);
  check_agree(convolved_on_card(problem, given, float32), on_cpu(problem, given));
}

TEST_CASE("float32 convolutions are precise unless TF32 is allowed") {
  const Problem problem{{4, 16, 6, 6}, {16, 16, 3, 3}, {{1, 1}, {1, 1}, {1, 1}}};
  const ConvolutionTensors given = noise_for(problem);
  const ConvolutionTensors expected = on_cpu(problem, given);
  const cuda::Tf32 before = cuda::get_allow_tf32();
  cuda::set_allow_tf32({.convolution = true});
  CHECK_CLOSE(convolved_on_card(problem, given, float32).output.to(float64), expected.output,
              {0, 0.1});
  cuda::set_allow_tf32({.convolution = false});
  check_agree(convolved_on_card(problem, given, float32), expected);
  cuda::set_allow_tf32(before);
}

TEST_CASE("deterministic gradients have the same bits every time") {
  const Problem problem{{16, 3, 8, 8}, {8, 3, 3, 3}, {{1, 1}, {1, 1}, {1, 1}}};
  const ConvolutionTensors given = noise_for(problem);
  convolved_on_card(problem, given, float32);  // leaves plans that were made without the switch
  cuda::set_deterministic(true);
  const ConvolutionTensors first = convolved_on_card(problem, given, float32);
  check_agree(first, on_cpu(problem, given));
  for (int repeat = 0; repeat < 3; ++repeat) {
    const ConvolutionTensors again = convolved_on_card(problem, given, float32);
    CHECK_SAME(again.input, first.input);
    CHECK_SAME(again.weight, first.weight);
  }
  cuda::set_deterministic(false);
}

TEST_CASE("a convolution that cuDNN cannot count is refused") {
  const Tensor one = ones({1, 1, 1, 1}).cuda();
  CHECK_ERROR(ShapeError, "each sample have at most",
              conv2d(one.expand({1, 1, 65536, 65536}), one, {}, {.stride = 65536}));
}

}  // namespace retape::testing
