#include <retape/retape.h>

#include <random>
#include <vector>

#include "compiler/replayed.h"

namespace {

using rt::Tensor;
using rt::testing::calls_until_replay;
using rt::testing::OnHost;
using ChainTensors = std::vector<Tensor>;
using ChainFunction = ChainTensors (*)(const ChainTensors&, int);

/// Compares the results and the written inputs with eager's, over calls of which the last are
/// replayed.
rt::CompiledProgram check_chains(ChainFunction function, const ChainTensors& inputs,
                                 int variant = 0) {
  const auto compiled = rt::compile(function, {.fullgraph = true});
  ChainTensors ours;
  ChainTensors eagers;
  for (const Tensor& input : inputs) {
    ours.push_back(input.clone());
    eagers.push_back(input.clone());
  }
  for (int call = 0; call < calls_until_replay; ++call) {
    const ChainTensors results = compiled(ours, variant);
    const ChainTensors expected = function(eagers, variant);
    for (size_t i = 0; i < expected.size(); ++i) CHECK_SAME(results[i], expected[i]);
    for (size_t i = 0; i < inputs.size(); ++i) CHECK_SAME(ours[i], eagers[i]);
  }
  REQUIRE(compiled.report().replayed_calls > 0);
  return compiled.report().programs[0];
}

/// Pointwise ops and writes on random parts of square matrices, in random dtypes.
ChainTensors random_pointwise_program(const ChainTensors& inputs, int seed) {
  std::mt19937 random(seed);
  ChainTensors all = inputs;
  const int64_t side = inputs[0].size(0);
  const auto any = [&] { return all[all.size() - 1 - random() % std::min<size_t>(all.size(), 5)]; };
  const auto half = [&](const Tensor& x) {
    const int64_t dim = seed % 2;
    return x.narrow(dim, static_cast<int64_t>(random() % 3) * (side / 4), side / 2);
  };
  const auto operand = [&] {
    Tensor x = any();
    switch (random() % 12) {
      case 0: return x.t();
      case 1: return x.select(0, 1);
      case 2: return x.narrow(1, 1, 1);
      case 3: return x.select(0, 0).select(0, 1);
      default: return x;
    }
  };
  const rt::DType dtypes[] = {rt::float32, rt::float64, rt::bfloat16, rt::float16};
  for (int i = 0; i < 30; ++i) {
    const Tensor a = any();
    const Tensor b = operand();
    switch (random() % 11) {
      case 0: all.push_back(a + b); break;
      case 1: all.push_back(a * b * 0.3); break;
      case 2: all.push_back(a.tanh()); break;
      case 3: all.push_back(rt::where(a > b, a, b - 1)); break;
      case 4: all.push_back(a.to(dtypes[random() % 4])); break;
      case 5: all.push_back(a - a.mean()); break;
      case 6: a.add_(b.sin()); break;
      case 7: half(a).mul_(0.7); break;
      case 8: {
        const Tensor values = half(any()).cos();
        half(a).copy_(values);
        break;
      }
      case 9: a.fill_(0.25); break;
      default: all.push_back(a.t().contiguous());
    }
  }
  const Tensor earlier = all[all.size() / 2] * 2;
  return {all.back() + any(), earlier};
}

}  // namespace

TEST_CASE("a chain keeps out of memory what nothing else reads") {
  const OnHost on_host;
  const ChainFunction function = [](const ChainTensors& x, int) {
    const Tensor kept = x[0] * x[1] + 0.1;
    return ChainTensors{kept, (kept.tanh() * kept).exp() / 3};
  };
  // The last is shared between threads.
  for (const int64_t size : {7, 16, 1025, 70'001}) {
    const Tensor x = rt::randn({size});
    x.narrow(0, 1, 3).copy_(rt::tensor({rt::testing::nan, rt::testing::inf, -0.0}));
    const rt::CompiledProgram program = check_chains(function, {x, rt::randn({size})});
    CHECK(program.kernels == 1);
    CHECK(program.arena_bytes == 0);
  }
}

TEST_CASE("a chain rounds each value to its dtype") {
  const OnHost on_host;
  const ChainFunction function = [](const ChainTensors& x, int) {
    const Tensor product = (x[0] * x[1] + x[0]) * x[1];
    const Tensor differs = product != x[0];
    return ChainTensors{rt::where(differs, product, x[1]) * 3 + 0.7, differs.logical_not()};
  };
  for (const rt::DType dtype :
       {rt::bool_, rt::uint8, rt::int8, rt::int16, rt::int32, rt::int64, rt::float16, rt::bfloat16,
        rt::float32, rt::float64, rt::complex64, rt::complex128}) {
    CAPTURE(dtype);
    const auto draw = [&] { return (rt::rand({1100}) * 150 - 50).relu().to(dtype); };
    CHECK(check_chains(function, {draw(), draw()}).kernels == 1);
  }
}

TEST_CASE("broadcast, strided and flat steps share one walk") {
  const OnHost on_host;
  const ChainFunction function = [](const ChainTensors& x, int) {
    const Tensor spaced = x[1].slice(2, 0, x[1].size(2), 2);
    const Tensor row = x[0].select(0, 0).select(0, 1);
    const Tensor column = x[0].narrow(2, 0, 1);
    const Tensor plane = x[0].select(0, 1);
    return ChainTensors{(((x[0] + row).relu() * column).sin() + spaced).exp() - plane};
  };
  for (const rt::Shape& shape :
       {rt::Shape{2, 700, 2}, {3, 64, 10}, {2, 9, 600}, {2, 3, 1500}, {5, 41, 333}}) {
    CAPTURE(shape);
    const Tensor wide = rt::randn({shape[0], shape[1], 2 * shape[2]}, {.dtype = rt::float64});
    CHECK(check_chains(function, {rt::randn(shape), wide}).kernels == 1);
  }
}

TEST_CASE("a chain walks four dims, and backwards") {
  const OnHost on_host;
  const ChainFunction function = [](const ChainTensors& x, int dim) {
    return ChainTensors{(x[0].flip({dim}) * x[1]).sin()};
  };
  for (int dim = 0; dim < 4; ++dim) {
    const ChainTensors inputs = {rt::randn({3, 2, 5, 9}), rt::randn({3, 1, 5, 1})};
    CHECK(check_chains(function, inputs, dim).kernels == 1);
  }
}

TEST_CASE("a stack of tiny matrices keeps its separate kernels") {
  const OnHost on_host;
  const ChainFunction function = [](const ChainTensors& x, int) {
    return ChainTensors{(x[0] * x[1]).sin()};
  };
  CHECK(check_chains(function, {rt::randn({50, 3, 3}), rt::randn({50, 1, 3})}).kernels == 2);
}

TEST_CASE("a chain holds many values and their casts at once") {
  const OnHost on_host;
  const ChainFunction function = [](const ChainTensors& x, int count) {
    ChainTensors values = {x[0].sin()};
    for (int i = 1; i < count; ++i) values.push_back((values.back() + x[0]).sin());
    Tensor total = x[1];
    for (const Tensor& value : values) total = total * 0.5 + value;
    return ChainTensors{total};
  };
  for (const rt::DType dtype : {rt::float32, rt::bfloat16, rt::complex64}) {
    const ChainTensors inputs = {(rt::rand({3001}) / 9).to(dtype), rt::randn({3001}).to(dtype)};
    CHECK(check_chains(function, inputs, 40).kernels == 1);
    CHECK(check_chains(function, inputs, 100).kernels <= 4);
  }
}

TEST_CASE("a recurrence over the rows of one tensor sees each row's latest values") {
  const OnHost on_host;
  const ChainFunction function = [](const ChainTensors& x, int) {
    const auto row = [&](int i) { return x[0].select(0, i); };
    Tensor total = row(0) * 2;
    for (int i = 1; i < 30; ++i) total = total + row(i);
    for (int i = 0; i < 60; ++i) row(i % 30).add_(row((i + 7) % 30).sin());
    return ChainTensors{total};
  };
  CHECK(check_chains(function, {rt::randn({30, 21})}).kernels < 40);
}

TEST_CASE("steps whose walks cannot be matched stay apart") {
  const OnHost on_host;
  const ChainFunction function = [](const ChainTensors& x, int) {
    return ChainTensors{(x[0] + x[1]).view({15, 10}) * x[2]};
  };
  CHECK(check_chains(function, {rt::randn({10, 15}), rt::randn({15}), rt::randn({10})}).kernels ==
        2);
}

TEST_CASE("a chain writes in place, and to several parts of one tensor") {
  const OnHost on_host;
  const ChainFunction function = [](const ChainTensors& x, int overlap) {
    const Tensor old = x[0] * 2;
    x[0].mul_(0.5).add_(1);
    x[1].narrow(1, 0, 20).add_(old);
    x[1].narrow(1, 20 - overlap, 20).sub_(x[0]);
    return ChainTensors{old + x[0]};
  };
  CHECK(check_chains(function, {rt::randn({9, 20}), rt::randn({9, 40})}, 0).kernels == 1);
  CHECK(check_chains(function, {rt::randn({9, 20}), rt::randn({9, 40})}, 1).kernels == 2);
}

TEST_CASE("a chain reaches across a step that does not depend on it") {
  const OnHost on_host;
  const ChainFunction function = [](const ChainTensors& x, int depends) {
    const Tensor first = x[0].sin();
    const Tensor total = (depends ? first : x[1]).sum(0);
    return ChainTensors{first * total};
  };
  CHECK(check_chains(function, {rt::randn({9, 20}), rt::randn({9, 20})}, 0).kernels == 2);
  CHECK(check_chains(function, {rt::randn({9, 20}), rt::randn({9, 20})}, 1).kernels == 3);
}

TEST_CASE("a chain does not hold large inputs across other steps") {
  const OnHost on_host;
  const ChainFunction function = [](const ChainTensors& x, int) {
    for (int i = 0; i < 8; ++i) x[0].add_(x[1].select(0, i).cumsum(0));
    return ChainTensors{};
  };
  const ChainTensors inputs = {rt::randn({5000}), rt::randn({8, 5000})};
  CHECK(check_chains(function, inputs).arena_bytes < 2 * 5000 * 4);
}

TEST_CASE("a write in a chain happens before a later step throws") {
  const OnHost on_host;
  const auto compiled = rt::compile([](const Tensor& x, const Tensor& table, const Tensor& index) {
    x.add_(1);
    const Tensor picked = table.index_select(0, index);
    x.add_(10);
    return picked;
  });
  const Tensor x = rt::zeros({40});
  const Tensor table = rt::randn({3});
  const Tensor index = rt::tensor({0, 2});
  for (int call = 0; call < calls_until_replay; ++call) compiled(x, table, index);
  REQUIRE(compiled.report().replayed_calls > 0);
  index.fill_(3);
  CHECK_ERROR(IndexError, "3", compiled(x, table, index));
  CHECK_SAME(x, rt::full({40}, 11.0 * calls_until_replay + 1));
}

TEST_CASE("thousands of ops and their backward become few chains") {
  const OnHost on_host;
  const ChainFunction function = [](const ChainTensors& inputs, int) {
    const Tensor b = inputs[1].detach().requires_grad_();
    Tensor x = inputs[0];
    for (int round = 0; round < 400; ++round) x = (x * b + b).tanh();
    return rt::autograd::grad({x.sum()}, {b});
  };
  const rt::CompiledProgram program = check_chains(function, {rt::randn({19}), rt::randn({19})});
  CHECK(program.recorded_kernels > 2000);
  CHECK(program.kernels < 20);
}

TEST_CASE("random pointwise programs give eager's bits") {
  for (int seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    const int64_t side = seed % 3 == 0 ? 6 : seed % 3 == 1 ? 20 : 44;
    check_chains(random_pointwise_program, {rt::randn({side, side}), rt::randn({side, side})},
                 seed);
  }
}
