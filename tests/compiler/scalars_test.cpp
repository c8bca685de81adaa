// The register interpreter for tiny tensors.

#include <retape/retape.h>

#include <vector>

#include "compiler/replayed.h"

namespace scalars_test {

using rt::Tensor;
using rt::testing::inf;
using rt::testing::nan;
using Tensors = std::vector<Tensor>;
using Function = Tensors (*)(const Tensor& x);

struct Outcome {
  int64_t kernels;
  int64_t arena_bytes;
  std::string listing;
};

/// Holds replays to the function's own bits, on each row of `inputs`. The function may write to its
/// argument.
Outcome check_replays(Function function, const Tensor& inputs) {
  const auto compiled = rt::compile([](Function f, const Tensor& x) { return f(x); });
  for (int64_t call = 0; call < rt::testing::calls_until_replay + inputs.size(0); ++call) {
    const Tensor mine = inputs[call % inputs.size(0)].clone();
    const Tensor theirs = mine.clone();
    const Tensor actual = rt::cat(compiled(function, mine));
    const Tensor expected = rt::cat(function(theirs));
    CHECK_SAME(actual, expected);
    CHECK_SAME(mine, theirs);
    if (actual.is_floating_point()) CHECK_SAME(1 / actual, 1 / expected);  // the signs of zeros
  }
  const rt::CompileReport report = compiled.report();
  REQUIRE_MESSAGE(report.replayed_calls >= inputs.size(0), to_string(report));
  const rt::CompiledProgram& program = report.programs[0];
  const Outcome outcome{program.kernels, program.arena_bytes, to_string(program)};
  CHECK_MESSAGE(outcome.listing.find("scalars(") != std::string::npos, outcome.listing);
  return outcome;
}

/// Every pair of some ordinary and some awkward numbers.
Tensor pairs(rt::DType dtype) {
  const Tensor values = rt::tensor({0.0, -0.0, 0.3, -1.7, 1e-40, 3e38, inf, nan}, {.dtype = dtype});
  return rt::stack({values.repeat({8}), values.unsqueeze(1).expand({8, 8}).flatten()}, 1);
}

/// The values, and the gradient of their sum by each leaf.
Tensors with_gradients(const Tensors& values, const Tensors& leaves) {
  Tensors all;
  for (const Tensor& value : values) {
    all.push_back(value.detach());
    for (const Tensor& grad :
         rt::autograd::grad({value}, leaves, {.retain_graph = true, .allow_unused = true})) {
      if (grad.defined()) all.push_back(grad);
    }
  }
  return {rt::stack(all)};
}

Tensor leaf(const Tensor& x) { return x.clone().requires_grad_(); }

template <int Steps>
Tensors pendulum(const Tensor& given) {
  const Tensor k = leaf(given[0]);
  const Tensor c = leaf(given[1]);
  Tensor x = given[2];
  Tensor v = given[3];
  for (int step = 0; step < Steps; ++step) {
    v = v - 0.02 * (k * x.sin() + c * v * x.cos());
    x = x + 0.02 * v;
  }
  return with_gradients({x * x}, {k, c});
}

TEST_CASE("a simulator and its gradient become one step") {
  const rt::testing::OnHost on_host;
  for (const rt::DType dtype : {rt::float32, rt::float64}) {
    const Outcome outcome = check_replays(pendulum<37>, rt::randn({4, 4}, {.dtype = dtype}));
    CHECK_MESSAGE(outcome.kernels == 1, outcome.listing);
  }
}

TEST_CASE("the slopes of many sines keep their bits, whatever angles are beside them") {
  const rt::testing::OnHost on_host;
  const Function slopes = [](const Tensor& x) {
    Tensors angles;
    Tensor total = x[0];
    for (int i = 0; i < 35; ++i) {
      angles.push_back(leaf(x[i]));
      total = total + angles.back().sin() + angles.back().cos() * 0.5;
    }
    return with_gradients({total}, angles);
  };
  for (const rt::DType dtype : {rt::float32, rt::float64}) {
    const Tensor angles = rt::rand({120, 35}, {.dtype = dtype}) * 29 - 14.5;
    angles.slice(0, 10).select(1, 7).fill_(1e6);
    angles.slice(0, 10).select(1, 25).fill_(130);
    angles(0, 3) = nan;
    check_replays(slopes, angles);
  }
}

TEST_CASE("inline arithmetic, comparisons and choices round and branch as the kernels do") {
  const rt::testing::OnHost on_host;
  const Function everything = [](const Tensor& x) {
    const Tensor a = leaf(x[0]);
    const Tensor b = leaf(x[1]);
    // Each operation takes the latest result on its left, on its right, and not at all.
    Tensors values = {a + b, a - b, a * b, a / b, -a, a.square(), a * b + a, a * 0.1 - b};
    values.insert(values.end(), {b + a * 3, b - a * 5, (a + 1) * b, b * (a + 2), (a + 3) / b,
                                 b / (a + 4), -(a + 5), rt::where(rt::tensor(true), a, b + 6)});
    for (const Tensor& holds :
         {(a < b), a <= b, (a > b), a >= b, a == b, a != b, (a < b) | a.isnan()}) {
      values.push_back(rt::where(holds, a, b * 2));
    }
    return with_gradients(values, {a, b});
  };
  for (const rt::DType dtype : {rt::float32, rt::float64}) check_replays(everything, pairs(dtype));
}

TEST_CASE("other functions of single elements go through the kernels' loops") {
  const rt::testing::OnHost on_host;
  const Function others = [](const Tensor& x) {
    const Tensor a = leaf(x[0]);
    const Tensor b = leaf(x[1]);
    return with_gradients({a.tanh(), (a * b).exp(), a.abs().sqrt(), a.pow(b), rt::maximum(a, b),
                           a.clamp(-1, 1), rt::lerp(a, b, 0.3), rt::elu(a), rt::addcmul(a, b, b)},
                          {a, b});
  };
  for (const rt::DType dtype : {rt::float32, rt::float64, rt::float16, rt::bfloat16}) {
    check_replays(others, pairs(rt::float64).slice(0, 0, 64, 3).to(dtype));
  }
}

TEST_CASE("each intermediate is rounded or wrapped to its dtype") {
  const rt::testing::OnHost on_host;
  const Function through_dtypes = [](const Tensor& x) {
    Tensors values;
    for (const rt::DType dtype : {rt::bool_, rt::uint8, rt::int8, rt::int16, rt::int32, rt::int64,
                                  rt::float16, rt::bfloat16, rt::float32, rt::float64}) {
      const Tensor a = x[0].to(dtype);
      const Tensor b = x[1].to(dtype);
      for (const Tensor& value : {a * b + a, a * 0.1 + 3, a * 7, a > b, a + x[1].to(rt::float32)}) {
        values.push_back(value.to(rt::float64));
      }
    }
    return Tensors{rt::stack(values)};
  };
  check_replays(through_dtypes, rt::rand({6, 2}, {.dtype = rt::float64}) * 120);
}

TEST_CASE("tensors of up to four elements join a run, with strides and broadcasting") {
  const rt::testing::OnHost on_host;
  const Function vectors = [](const Tensor& x) {
    Tensors values;
    for (int64_t count = 1; count <= 4; ++count) {
      const Tensor strided = x.slice(0, 1, 1 + 2 * count, 2);
      const Tensor y = leaf((strided * x[0]).sin() + x.slice(0, 0, count).flip(0));
      const Tensor z = rt::where(y > 0, y.sin(), y.pow(x[2]) / 3);
      values.push_back(rt::autograd::grad({z}, {y}, {.grad_outputs = {strided}})[0]);
      values.push_back(z.detach().mul_(strided).tanh_());
    }
    return values;
  };
  for (const rt::DType dtype : {rt::float32, rt::float64}) {
    const Tensor inputs = rt::randn({8, 9}, {.dtype = dtype});
    inputs.slice(0, 4).select(1, 3).mul_(1e5);
    check_replays(vectors, inputs);
  }
}

TEST_CASE("writes to elements are seen by later reads, in the run and after it") {
  const rt::testing::OnHost on_host;
  const Function shuffle = [](const Tensor& x) {
    const Tensor first = x[0].clone();
    x[0].copy_(x[7]);
    x[7].copy_(first);
    x[3].mul_(x[0]).add_(x[3]);
    const Tensor large = x * 2;
    large[1].sub_(first);
    large[1].mul_(large[2]);
    large.slice(0, 2, 5).add_(large[1]);
    const Tensor total = large.sum();
    x[5].copy_(total * first + large[4]);
    return Tensors{large, rt::stack({first, x[5], x[6]})};
  };
  check_replays(shuffle, rt::randn({3, 8}));
}

TEST_CASE("memory that is seen in two dtypes is read in each") {
  const rt::testing::OnHost on_host;
  const auto both = [](const Tensor& whole, const Tensor& words) {
    return (whole[0] + 1) * 3 + (words[0] + 2) * words[1];
  };
  const auto compiled = rt::compile(both);
  const Tensor whole = rt::empty({1}, {.dtype = rt::float64});
  const Tensor words = rt::from_blob(whole.data_ptr(), {2}, rt::int32);
  for (int call = 0; call < 8; ++call) {
    whole.normal_();
    CHECK_SAME(compiled(whole, words), both(whole, words));
  }
  CHECK_GT(compiled.report().replayed_calls, 0);
}

template <int Steps>
Tensors logistic_map(const Tensor& given) {
  Tensor x = given[0];
  for (int step = 0; step < Steps; ++step) x = 3.9 * x * (1 - x);
  return {x.unsqueeze(0)};
}

TEST_CASE("registers are reused, so a longer loop needs no more memory") {
  const rt::testing::OnHost on_host;
  const Tensor inputs = rt::rand({2, 1});
  CHECK_EQ(check_replays(logistic_map<300>, inputs).arena_bytes,
           check_replays(logistic_map<3>, inputs).arena_bytes);
}

TEST_CASE("complex numbers and larger tensors keep their own kernels") {
  const rt::testing::OnHost on_host;
  const Function mixed = [](const Tensor& x) {
    const Tensor z = (x[0] * x[1] + 1).to(rt::complex64);
    return Tensors{((z * z).abs() * 2 + x[2]) * x};
  };
  CHECK_GT(check_replays(mixed, rt::randn({2, 5})).kernels, 3);
}

}  // namespace scalars_test
