#include "retape/ops/recurrence.h"

#include <cmath>
#include <complex>
#include <vector>

#include "retape/core/kernel_recorder.h"
#include "support/check.h"

namespace retape::testing {
namespace {

using detail::CellKind;
using detail::CellOperands;
using detail::CellResults;
using detail::run_cell;

constexpr CellKind cell_kinds[] = {CellKind::tanh, CellKind::relu, CellKind::gru, CellKind::lstm};

struct CellProblem {
  CellKind kind;
  int64_t steps = 4;
  int64_t batch = 3;
  int64_t hidden = 5;
  bool reverse = false;
  bool bias = true;
  int64_t projection = 0;
};

std::vector<Tensor*> present_in(CellOperands& x) {
  std::vector<Tensor*> all = {&x.input,     &x.h,       &x.c,       &x.weight_ih,
                              &x.weight_hh, &x.bias_ih, &x.bias_hh, &x.weight_hr};
  std::erase_if(all, [](const Tensor* operand) { return !operand->defined(); });
  return all;
}

CellOperands leaves_in(DType dtype, CellOperands x, Device device = get_default_device()) {
  for (Tensor* operand : present_in(x)) {
    *operand = operand->detach().to(device, dtype).requires_grad_();
  }
  return x;
}

CellOperands operands_of(const CellProblem& p, DType dtype = float64) {
  manual_seed(1);
  const int64_t width = detail::gates_of(p.kind) * p.hidden;
  const int64_t h_size = p.projection > 0 ? p.projection : p.hidden;
  const auto weight = [&](bool wanted, const Shape& shape) {
    return wanted ? randn(shape) / std::sqrt(shape.back()) : Tensor();
  };
  return leaves_in(dtype,
                   {randn({p.steps, p.batch, 3}), randn({p.batch, h_size}),
                    p.kind == CellKind::lstm ? randn({p.batch, p.hidden}) : Tensor(),
                    weight(true, {width, 3}), weight(true, {width, h_size}), weight(p.bias, width),
                    weight(p.bias, width), weight(p.projection > 0, {h_size, p.hidden})});
}

/// The textbook's equations, a step at a time.
CellResults by_definition(const CellProblem& p, const CellOperands& x) {
  std::vector<Tensor> outputs(p.steps);
  Tensor h = x.h;
  Tensor c = x.c;
  for (int64_t turn = 0; turn < p.steps; ++turn) {
    const int64_t time = p.reverse ? p.steps - 1 - turn : turn;
    const Tensor a = linear(x.input[time], x.weight_ih, x.bias_ih);
    const Tensor b = linear(h, x.weight_hh, x.bias_hh);
    const auto sums = (a + b).split(p.hidden, 1);
    if (p.kind == CellKind::lstm) {
      c = sums[1].sigmoid() * c + sums[0].sigmoid() * sums[2].tanh();
      h = sums[3].sigmoid() * c.tanh();
      if (p.projection > 0) h = linear(h, x.weight_hr);
    } else if (p.kind == CellKind::gru) {
      const Tensor fresh = a.slice(1, -p.hidden) + sums[0].sigmoid() * b.slice(1, -p.hidden);
      h = (1 - sums[1].sigmoid()) * fresh.tanh() + sums[1].sigmoid() * h;
    } else {
      h = p.kind == CellKind::tanh ? sums[0].tanh() : sums[0].relu();
    }
    outputs[time] = h;
  }
  return {stack(outputs), h, c};
}

/// The results, and then the operands' gradients for a fixed weighting of the results.
std::vector<Tensor> with_gradients(const CellResults& results, CellOperands x,
                                   bool create_graph = false) {
  std::vector<Tensor> all = {results.output, results.h};
  if (results.c.defined()) all.push_back(results.c);
  std::vector<Tensor> weights;
  for (const Tensor& result : all) {
    const Tensor eighths = (arange(result.numel()) * 5 % 17 - 8) / 8;
    weights.push_back(eighths.view(result.shape()).to(result.device(), result.dtype()));
  }
  std::vector<Tensor> inputs;
  for (const Tensor* operand : present_in(x)) inputs.push_back(*operand);
  for (const Tensor& grad : autograd::grad(all, inputs, {weights, true, create_graph})) {
    all.push_back(grad);
  }
  return all;
}

/// Each tensor may be off by `error` times its largest element.
void check_near(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                double error) {
  REQUIRE(actual.size() == expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    CAPTURE(i);
    const Tensor& truth = expected[i];
    const double largest = truth.numel() > 0 ? truth.nan_to_num().abs().max().item<double>() : 0;
    CHECK_CLOSE(actual[i].to(truth.device(), truth.dtype()), truth, {0, error * largest});
  }
}

void check_cell(const CellProblem& p, const CellOperands& x, double error,
                bool create_graph = false) {
  INFO("kind ", static_cast<int>(p.kind), ", ", p.steps, " steps, batch ", p.batch, ", hidden ",
       p.hidden, ", reverse ", p.reverse, ", projection ", p.projection);
  const CellOperands wide = leaves_in(float64, x, Device());
  check_near(with_gradients(run_cell(p.kind, x, p.reverse), x, create_graph),
             with_gradients(by_definition(p, wide), wide), error);
}

void check_in_both_precisions(const CellProblem& p) {
  check_cell(p, operands_of(p, float64), 1e-13);
  check_cell(p, operands_of(p, float32), 5e-6);
}

class ThreadCount {
 public:
  explicit ThreadCount(int count) { set_num_threads(count); }
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;
  ~ThreadCount() { set_num_threads(previous_); }

 private:
  int previous_ = get_num_threads();
};

}  // namespace

TEST_CASE("a recurrence follows its equations, fused and composed") {
  for (const CellKind kind : cell_kinds) {
    for (const CellProblem& p : {CellProblem{kind},
                                 {.kind = kind, .reverse = true, .bias = false},
                                 {.kind = kind, .steps = 1, .batch = 1, .hidden = 1},
                                 {.kind = kind, .steps = 2, .batch = 0},
                                 {.kind = kind, .batch = 1, .hidden = 19, .bias = false},
                                 {.kind = kind, .steps = 15, .batch = 1, .hidden = 19},
                                 {.kind = kind, .steps = 3, .batch = 9, .hidden = 35}}) {
      check_in_both_precisions(p);
      check_cell(p, operands_of(p), 1e-13, true);
    }
  }
}

TEST_CASE("an LSTM that projects its h follows its equations") {
  for (const int64_t batch : {0, 3}) {
    for (const bool reverse : {false, true}) {
      const CellProblem p{CellKind::lstm, 4, batch, 19, reverse, reverse, 7};
      check_in_both_precisions(p);
      check_cell(p, operands_of(p), 1e-13, true);
    }
  }
}

TEST_CASE("threads share a recurrence by samples, by hidden units or by both") {
  const OnHost on_host;
  for (const CellKind kind : {CellKind::tanh, CellKind::gru, CellKind::lstm}) {
    for (const CellProblem& p : {CellProblem{.kind = kind, .batch = 201, .hidden = 47},
                                 {.kind = kind, .steps = 1, .batch = 201, .hidden = 131},
                                 {.kind = kind, .batch = 1, .hidden = 389, .reverse = true},
                                 {.kind = kind, .steps = 13, .batch = 1, .hidden = 213},
                                 {.kind = kind, .steps = 3, .batch = 23, .hidden = 95},
                                 {.kind = kind, .steps = 3, .batch = 101, .hidden = 213}}) {
      for (const int threads : {1, 2, 7}) {
        const ThreadCount count(threads);
        check_in_both_precisions(p);
      }
    }
  }
}

TEST_CASE("a recurrence in 16 bits carries its state in float32") {
  for (const CellKind kind : {CellKind::tanh, CellKind::gru, CellKind::lstm}) {
    const CellProblem p{.kind = kind, .steps = 9, .projection = kind == CellKind::lstm ? 4 : 0};
    check_cell(p, operands_of(p, float16), 4e-3);
    check_cell(p, operands_of(p, bfloat16), 3e-2);
  }
  // With its update gate nearly shut, a GRU loses 0.1% a step, which bfloat16 would round away.
  const TensorOptions narrow{.dtype = bfloat16};
  const CellResults faded = run_cell(CellKind::gru, {zeros({100, 1, 1}, narrow),
                                                     ones({1, 1}, narrow),
                                                     {},
                                                     zeros({3, 1}, narrow),
                                                     zeros({3, 1}, narrow),
                                                     tensor({0.0, 7.0, 0.0}).to(bfloat16)});
  CHECK(faded.h.item<double>() == doctest::Approx(std::pow(1 + std::exp(-7), -100)).epsilon(2e-3));
}

TEST_CASE("under autocast a gated cell's results stay in float32") {
  for (const CellKind kind : {CellKind::tanh, CellKind::gru, CellKind::lstm}) {
    const CellOperands x = operands_of({kind}, float32);
    const CellResults results = [&] {
      const Autocast autocast(get_default_device(), {.dtype = float16});
      return run_cell(kind, x);
    }();
    CHECK(results.output.dtype() == (kind == CellKind::tanh ? float16 : float32));
    CHECK_FALSE(results.output.to(float32).equal(run_cell(kind, x).output));
    check_near(with_gradients(results, x), with_gradients(by_definition({kind}, x), x), 4e-3);
  }
}

TEST_CASE("a recurrence passes NaN on within its sample, and saturates at huge inputs") {
  for (const CellKind kind : cell_kinds) {
    const CellProblem p{kind};
    CellOperands x = operands_of(p, float32);
    x.input.detach()[1][2][0] = nan;
    if (kind != CellKind::relu) x.input.detach()[2][0][1] = 1e30;
    const CellResults results = run_cell(kind, x);
    const CellResults expected = by_definition(p, x);
    CHECK(results.h.isnan().sum().item<int64_t>() == p.hidden);
    CHECK_CLOSE(results.output, expected.output, {1e-5, 1e-5});
    CHECK_CLOSE(autograd::grad({results.h.sum()}, {x.input})[0],
                autograd::grad({expected.h.sum()}, {x.input})[0], {1e-5, 1e-5});
  }
}

TEST_CASE("each result of an LSTM can be differentiated alone, twice, and after a write to it") {
  const CellProblem p{CellKind::lstm};
  const CellOperands x = operands_of(p);
  for (const auto part : {&CellResults::output, &CellResults::h, &CellResults::c}) {
    const Tensor loss = (run_cell(p.kind, x).*part).mul_(3).sum();
    const Tensor expected =
        autograd::grad({(by_definition(p, x).*part).sum() * 3}, {x.weight_hh})[0];
    for (int pass = 0; pass < 2; ++pass) {
      CHECK_CLOSE(autograd::grad({loss}, {x.weight_hh}, {.retain_graph = true})[0], expected);
    }
  }
  const Tensor loss = run_cell(p.kind, x).h.sum();
  x.weight_hh.detach().mul_(2);
  CHECK_ERROR(AutogradError, "recurrence", loss.backward());
}

TEST_CASE("a recurrence runs again inside a checkpoint") {
  const CellProblem p{CellKind::gru};
  const CellOperands x = operands_of(p);
  const Tensor output = autograd::checkpoint([=] { return run_cell(p.kind, x).output; });
  CHECK_CLOSE(autograd::grad({output.sum()}, {x.h})[0],
              autograd::grad({by_definition(p, x).output.sum()}, {x.h})[0]);
}

TEST_CASE("a recurrence calls as many kernels for any number of steps") {
  struct Counter : kernels::Recorder {
    void kernel(const kernels::KernelCall& /*call*/, FunctionRef<void()> run) override {
      ++count;
      run();
    }
    int count = 0;
  };
  const auto kernels_for = [](int64_t steps) {
    const CellOperands x = operands_of({CellKind::lstm, steps});
    Counter counter;
    const kernels::RecorderScope recording(counter);
    run_cell(CellKind::lstm, x).output.sum().backward();
    return counter.count;
  };
  CHECK(kernels_for(3) == kernels_for(9));
}

TEST_CASE("a recurrence takes complex numbers, and names an operand that does not fit") {
  const CellProblem p{CellKind::gru};
  CellOperands x = leaves_in(complex128, operands_of(p));
  x.input = x.input * Scalar(std::complex(0.5, 0.25));
  CHECK_CLOSE(run_cell(p.kind, x).output, by_definition(p, x).output);

  x = operands_of(p);
  x.bias_hh = ones(3);
  CHECK_ERROR(ShapeError, "GRU: expected bias_hh of shape (15", run_cell(p.kind, x));
  x.bias_hh = ones(15);
  CHECK_ERROR(DTypeError, "the input is float64 and a parameter is float32", run_cell(p.kind, x));
}

}  // namespace retape::testing
