// Compares convolutions of many geometries, and their gradients, with float64. The operands are
// small integers, so every result must be exact.

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <string>
#include <string_view>

#include "cases.h"
#include "retape/core/memory.h"
#include "watch.h"

namespace retape::testing {
namespace {

using kernels::ConvolutionTensors;

constexpr const char* usage = "usage: convolution_sweep random|grid FIRST COUNT\n";

/// `given.output` is the output's gradient. Returns the output, without the bias, and the other
/// three's gradients, from a product of the weight and a copy of every window.
ConvolutionTensors reference(const Problem& problem, const ConvolutionTensors& given) {
  const int64_t batch = problem.input[0];
  const int64_t groups = problem.geometry.groups;
  const int64_t filters = problem.weight[0] / groups;
  const int64_t positions = given.output[0][0].numel();
  const int64_t taps = given.weight[0][0].numel();
  const Tensor input = given.input.to(float64).requires_grad_();
  const Tensor weight = given.weight.to(float64).requires_grad_();
  const Tensor grad = given.output.to(float64);

  const Tensor sources = tensor(sources_of(problem, positions, taps), {positions, taps});
  const Tensor windows = pad(input.flatten(2), {1, 0})
                             .index_select(2, sources.T().flatten() + 1)
                             .view({batch, groups, -1, positions});
  const Tensor output = matmul(weight.view({groups, filters, -1}), windows).view(grad.shape());
  output.backward(grad);
  return {input.grad(), weight.grad(), grad.flatten(2).sum({0, 2}), output.detach()};
}

/// Memory from watch.cpp, in the given layout and full of NaN.
Tensor guarded_like(const Tensor& x, DType dtype, Layout layout) {
  using Block = detail::Scratch<std::byte>;
  auto* block = new Block(x.numel() * element_size(dtype));
  return from_blob(block->data(), x.shape(), dtype,
                   {.strides = laid_out(x, dtype, layout).stride(),
                    .deleter = [](void* owned) { delete static_cast<Block*>(owned); },
                    .context = block});
}

ConvolutionTensors guarded_like(const ConvolutionTensors& tensors, const Case& c) {
  return {guarded_like(tensors.input, c.dtype, c.input_layout),
          guarded_like(tensors.weight, c.dtype, c.weight_layout),
          c.has_bias ? guarded_like(tensors.bias, c.dtype, Layout::contiguous) : Tensor(),
          guarded_like(tensors.output, c.dtype, c.output_layout)};
}

template <int N>
Sizes<N> sizes_of(const Shape& list) {
  Sizes<N> sizes = 0;
  std::ranges::copy(list, sizes.values);
  return sizes;
}

template <int N>
ConvolutionTensors through_convolution(const Problem& problem, const ConvolutionTensors& given,
                                       Tensor (*convolve)(const Tensor&, const Tensor&,
                                                          const Tensor&, const ConvOptions<N>&)) {
  const auto& [stride, padding, dilation, groups] = problem.geometry;
  const auto& [input, weight, bias, grad] = given;
  const Tensor output =
      convolve(input.requires_grad_(), weight.requires_grad_(),
               bias.defined() ? bias.requires_grad_() : bias,
               {sizes_of<N>(stride), sizes_of<N>(padding), sizes_of<N>(dilation), groups});
  output.backward(grad);
  return {input.grad(), weight.grad(), bias.defined() ? bias.grad() : bias, output.detach()};
}

template <int N>
ConvolutionTensors through_transposed(const Problem& problem, const ConvolutionTensors& given,
                                      Tensor (*convolve)(const Tensor&, const Tensor&,
                                                         const Tensor&,
                                                         const ConvTransposeOptions<N>&)) {
  const auto& [stride, padding, dilation, groups] = problem.geometry;
  Shape unread;
  for (int64_t dim = 0; dim < N; ++dim) {
    const int64_t reach = dilation[dim] * (problem.weight[dim + 2] - 1) + 1;
    unread.push_back((problem.input[dim + 2] + 2 * padding[dim] - reach) % stride[dim]);
  }
  const Tensor result = convolve(given.output.requires_grad_(), given.weight.requires_grad_(), {},
                                 {sizes_of<N>(stride), sizes_of<N>(padding), sizes_of<N>(unread),
                                  groups, sizes_of<N>(dilation)});
  result.backward(given.input);
  return {result.detach(), given.weight.grad(), {}, given.output.grad()};
}

ConvolutionTensors compute(const Case& c, const ConvolutionTensors& given) {
  const Problem& problem = c.problem;
  const int64_t rank = problem.geometry.stride.size();
  if (c.route == Route::transposed) {
    return rank == 1 ? through_transposed(problem, given, conv_transpose1d)
                     : through_transposed(problem, given, conv_transpose2d);
  }
  if (c.route == Route::convolution) {
    if (rank == 1) return through_convolution(problem, given, conv1d);
    return rank == 2 ? through_convolution(problem, given, conv2d)
                     : through_convolution(problem, given, conv3d);
  }
  ConvolutionTensors results = guarded_like(given, c);
  const auto& [input, weight, bias, grad] = given;
  kernels::convolution.on(input)(problem.geometry, {input, weight, bias, results.output});
  kernels::convolution_backward.on(input)(
      problem.geometry, {results.input, results.weight, results.bias, grad}, input, weight);
  return results;
}

/// The names of the results that are wrong.
std::string faults_of(const Case& c) {
  const auto integers = [](const Shape& shape) { return randint(-3, 4, shape); };
  set_num_threads(1);
  const ConvolutionTensors values{integers(c.problem.input), integers(c.problem.weight),
                                  integers(c.problem.weight[0]), integers(c.problem.output())};
  const ConvolutionTensors expected = reference(c.problem, values);
  const ConvolutionTensors given = guarded_like(values, c);
  given.input.copy_(values.input);
  given.weight.copy_(values.weight);
  given.output.copy_(values.output);
  if (c.has_bias) given.bias.copy_(values.bias);

  set_num_threads(c.threads);
  const ConvolutionTensors actual = compute(c, given);
  set_num_threads(1);

  std::string faults;
  const auto compare = [&](const char* name, const Tensor& result, const Tensor& right) {
    if (!result.equal(right.to(c.dtype))) faults += name;
  };
  if (actual.bias.defined()) {
    expected.output.transpose(1, -1).add_(values.bias);
    compare(" bias", actual.bias, expected.bias);
  }
  compare(" output", actual.output, expected.output);
  compare(" input", actual.input, expected.input);
  compare(" weight", actual.weight, expected.weight);
  return faults;
}

std::string current;  // the case that is running

void report_crash(int signal) {
  for (const std::string_view text : {std::string_view(current), {": crashed\n"}}) {
    [[maybe_unused]] const auto written = write(STDOUT_FILENO, text.data(), text.size());
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

int sweep(Case (*case_of)(uint64_t), uint64_t first, uint64_t count) {
  for (const int signal : {SIGSEGV, SIGBUS, SIGABRT, SIGFPE}) std::signal(signal, report_crash);
  int64_t failures = 0;
  const auto fail = [&](const std::string& why) {
    ++failures;
    fmt::print("{}: {}\n", current, why);
    std::fflush(stdout);
  };
  const auto run = [&](uint64_t number, const Case& c) {
    current = fmt::format("case {}, {}", number, to_string(c));
    manual_seed(number);
    if (const std::string faults = faults_of(c); !faults.empty()) fail("wrong" + faults);
    return take_onednn_passes();
  };

  for (const Case& c : ordinary_cases()) {
    if (run(0, c) != all_passes) fail("oneDNN did not compute every pass");
  }
  uint64_t reached = 0;
  uint64_t wholly = 0;
  for (uint64_t number = first; number < first + count; ++number) {
    const unsigned passes = run(number, case_of(number));
    reached += passes != 0 ? 1 : 0;
    wholly += passes == all_passes ? 1 : 0;
  }
  fmt::print("{} cases, {} of them reached oneDNN, {} in every pass; {} failures\n", count, reached,
             wholly, failures);
  // A sweep that seldom reaches oneDNN shows nothing about it.
  return failures == 0 && (count < 100 || 2 * wholly > count) ? 0 : 1;
}

}  // namespace
}  // namespace retape::testing

int main(int argc, char** argv) {
  using namespace retape::testing;
  const std::string_view kind = argc == 4 ? argv[1] : "";
  if (kind == "random") return sweep(random_case, std::stoull(argv[2]), std::stoull(argv[3]));
  if (kind == "grid") {
    return sweep(grid_case, std::stoull(argv[2]),
                 std::min<uint64_t>(std::stoull(argv[3]), grid_size()));
  }
  fmt::print(stderr, "{}", usage);
  return 2;
}
