#include <thread>

#include "backends/cuda/on_both.h"
#include "retape/compile.h"
#include "retape/retape.h"

namespace retape::testing {
namespace {

constexpr int calls = 12;

std::string listing_of(const auto& compiled) {
  const CompileReport report = compiled.report();
  REQUIRE_MESSAGE(report.replayed_calls > 0, to_string(report));
  return to_string(report.programs[0]);
}

bool has_used_graph(const auto& compiled) {
  const std::string listing = listing_of(compiled);
  return listing.find("one CUDA graph in") != std::string::npos &&
         listing.find("graph in 0 of") == std::string::npos;
}

/// Compares calls on fresh copies of the inputs with eager ones, and gives the compiled function.
auto check_like_eager(auto function, const auto&... inputs) {
  auto compiled = compile(function);
  for (int i = 0; i < 7; ++i) CHECK_SAME(compiled(inputs...), function(inputs...));
  return compiled;
}

int64_t kernels_of(const auto& compiled) {
  INFO(listing_of(compiled));
  return compiled.report().programs[0].kernels;
}

/// Four steps that do not fuse.
constexpr auto centred = [](const Tensor& x) {
  const Tensor y = x - x.sum(0, {.keepdim = true});
  return y - y.sum(1, {.keepdim = true});
};

}  // namespace

TEST_CASE("a chain on a card is one kernel with the bits of the separate ones") {
  const auto chain = [](const Tensor& a, const Tensor& b) { return (a * b + 0.3).tanh() * a; };
  const Tensor x = randn({6, 37}, first_card);
  const Tensor pairs[][2] = {
      {x, x.flip(0)},
      {x.flatten().narrow(0, 1, 99), x.flatten().narrow(0, 102, 99)},  // not aligned
      {x, x[0]},                                                       // packets cross the rows
      {x, x.narrow(1, 0, 1)},
      {x.narrow(1, 0, 6), x.narrow(1, 7, 6).t()},
      {x.narrow(1, 0, 3), x.narrow(1, 5, 3)},  // rows shorter than a packet
      {x.to(bfloat16), x[1].to(bfloat16)},
      {x.to(complex64), x[2].to(complex64)},
      {x / 0 * x.round(), x}};
  for (const auto& [a, b] : pairs) CHECK(kernels_of(check_like_eager(chain, a, b)) == 1);
}

TEST_CASE("a chain on a card rounds each value to its dtype") {
  const auto casts = [](const Tensor& x) {
    const Tensor wrapped = (x * 90).to(int64).to(int8) * 3;
    return where(wrapped > 0, (x.to(float16) * 0.1).to(float64), wrapped.to(float64));
  };
  CHECK(kernels_of(check_like_eager(casts, randn(203, first_card))) == 1);
}

TEST_CASE("a chain on a card writes in place, and leaves the gaps of a view alone") {
  const auto update = [](const Tensor& x, const Tensor& y) { x.add_(y * y); };
  const auto compiled = compile(update);
  const Tensor y = randn(21, first_card);
  const Tensor actual = randn({21, 2}, first_card);
  const Tensor expected = actual.clone();
  for (int i = 0; i < 7; ++i) {
    compiled(actual.select(1, 1), y);
    update(expected.select(1, 1), y);
  }
  CHECK_SAME(actual, expected);
  CHECK(kernels_of(compiled) == 1);
}

TEST_CASE("a chain with more dims than a card's kernel takes is left as it is") {
  const auto chain = [](const Tensor& a, const Tensor& b) { return a * b + b; };
  const Tensor a = randn({2, 2, 2, 2, 2, 2}, first_card);
  CHECK(kernels_of(check_like_eager(chain, a, randn({2, 1, 2, 1, 2, 1}, first_card))) == 2);
}

TEST_CASE("a chain over more tensors than a card's kernel takes is not one kernel") {
  const auto total = [](const Tensor& x) {
    Tensor sum = x[0];
    for (int64_t i = 1; i < x.size(0); ++i) sum = sum + x[i];
    return sum;
  };
  CHECK(kernels_of(check_like_eager(total, randn({31, 9}, first_card))) == 1);
  CHECK(kernels_of(check_like_eager(total, randn({32, 9}, first_card))) > 1);
}

TEST_CASE("a graph follows inputs that move, and each call's result is its own") {
  const auto compiled = compile(centred);
  const Tensor all = randn({calls, 5, 7}, first_card);
  std::vector<Tensor> results;
  // The views have gaps, and every alignment.
  const auto input = [&](int i) { return all[i].narrow(1, 1, 5); };
  for (int i = 0; i < calls; ++i) results.push_back(compiled(input(i)));
  for (int i = 0; i < calls; ++i) CHECK_SAME(results[i], centred(input(i)));
  CHECK(has_used_graph(compiled));
}

TEST_CASE("a graph writes into tensors that move, with gaps or without") {
  const auto update = [](const Tensor& x) { x.add_(centred(x)); };
  for (const int64_t columns : {7, 5}) {
    const auto compiled = compile(update);
    const Tensor actual = randn({calls, 5, 7}, first_card);
    const Tensor expected = actual.clone();
    for (int i = 0; i < calls; ++i) {
      compiled(actual[i].narrow(1, 0, columns));
      update(expected[i].narrow(1, 0, columns));
    }
    CHECK_SAME(actual, expected);
    CHECK(has_used_graph(compiled));
  }
}

TEST_CASE("a graph draws what eager calls draw, from whichever generators it is given") {
  const auto noisy = [](const Tensor& x, Generator& first, Generator& second) {
    const auto draw = [&](Generator& from) {
      return empty_like(x).uniform_(0, 1, {.generator = &from});
    };
    const Tensor a = draw(first);
    const Tensor b = draw(second);
    return centred(a * b) + draw(first);
  };
  const auto compiled = compile(noisy);
  const Tensor x = zeros({5, 7}, first_card);
  for (int i = 0; i < calls; ++i) {
    const auto own = std::make_unique<std::array<Generator, 4>>();
    auto& [a, b, c, d] = *own;
    for (Generator& generator : *own) generator.manual_seed(i + (&generator - &a) % 2 * 100);
    const bool is_shared = i == calls - 2;
    CHECK_SAME(compiled(x, a, is_shared ? a : b), noisy(x, c, is_shared ? c : d));
    CHECK(a.get_state() == c.get_state());
    CHECK(b.get_state() == d.get_state());
  }
  CHECK(has_used_graph(compiled));
}

TEST_CASE("an index out of range in a graph throws when the host next waits") {
  const auto pick = [](const Tensor& x, const Tensor& rows) {
    return centred(x.index_select(0, rows));
  };
  const Tensor x = randn({5, 7}, first_card);
  const Tensor rows = tensor({4, 0, 1}, first_card);
  const auto compiled = check_like_eager(pick, x, rows);
  CHECK(has_used_graph(compiled));
  compiled(x, rows + 1);
  CHECK_ERROR(IndexError, "index 5 is out of range", cuda::synchronize());
  for (int i = 0; i < 3; ++i) {
    const Tensor other = randn({5, 7}, first_card);
    CHECK_SAME(compiled(other, rows), pick(other, rows));
  }
}

TEST_CASE("a backward is a graph too, and heeds a bad index that its forward met") {
  const auto loss = [](const Tensor& x, const Tensor& rows) {
    return centred(x.index_select(0, rows) + 1).square().sum();
  };
  const auto compiled = compile(loss);
  const Tensor x = whole({5, 7}).cuda().requires_grad_();
  const Tensor rows = tensor({4, 0, 1}, first_card);
  const auto grad_of = [&](const Tensor& result) { return autograd::grad({result}, {x})[0]; };
  for (int i = 0; i < 7; ++i) CHECK_SAME(grad_of(compiled(x, rows)), grad_of(loss(x, rows)));
  const Tensor grad = grad_of(compiled(x, rows + 1));
  CHECK_ERROR(IndexError, "index 5 is out of range", cuda::synchronize());
  CHECK_SAME(grad, zeros_like(x));
  const CompiledProgram backward = compiled.report().programs.at(1);
  CHECK(doctest::String(to_string(backward).c_str()) ==
        doctest::Contains(fmt::format("graph in {0} of {0}", backward.replays).c_str()));
}

TEST_CASE("what a graph would get wrong is launched step by step") {
  const Tensor x = rand({5, 7}, first_card);
  const auto says = [](const auto& compiled, const char* reason) {
    CHECK(doctest::String(listing_of(compiled).c_str()) == doctest::Contains(reason));
  };
  SUBCASE("a number in a tensor on the host") {
    const auto scaled = [](const Tensor& y, const Tensor& by) { return centred(y * by + 1); };
    const auto compiled = compile(scaled);
    const Tensor by = zeros({});
    for (int i = 0; i < calls; ++i) {
      by.fill_(i);
      CHECK_SAME(compiled(x, by), scaled(x, by));
    }
    says(compiled, "no CUDA graph, since it reads a tensor on the host");
  }
  SUBCASE("a transfer") {
    says(check_like_eager([](const Tensor& y) { return centred(y).cpu(); }, x),
         "no CUDA graph, since it copies between devices");
  }
  SUBCASE("a check of values, which throws at once") {
    const auto compiled = check_like_eager(
        [](const Tensor& y) { return binary_cross_entropy(y, y) * centred(y); }, x);
    says(compiled, "no CUDA graph, since it waits for the card");
    CHECK_THROWS_AS(compiled(x + 1), ValueError);
  }
}

TEST_CASE("a compiled function keeps to the current stream, and to its tensors' card") {
  for (const int card : {0, static_cast<int>(cuda::device_count()) - 1}) {
    const auto compiled = compile(centred);
    const Tensor all = randn({3 * calls, 5, 7}, {.device = Device(DeviceType::cuda, card)});
    const cuda::Stream streams[] = {cuda::Stream(card), cuda::Stream(card)};
    cuda::synchronize(card);
    std::vector<Tensor> results;
    for (int i = 0; i < 3 * calls; ++i) {
      cuda::set_stream(streams[i < calls ? 0 : i < 2 * calls ? i % 2 : 1]);
      results.push_back(compiled(all[i]));
    }
    // Each result is read on its own stream, and the later stream runs first.
    for (int i = 3 * calls; i-- > 0;) {
      cuda::set_stream(streams[i < calls ? 0 : i < 2 * calls ? i % 2 : 1]);
      CHECK_SAME(results[i], centred(all[i]));
    }
    cuda::set_stream(cuda::default_stream(card));
    CHECK(cuda::current_device() == 0);
    CHECK(has_used_graph(compiled));
  }
}

TEST_CASE("threads on their own streams share a compiled function") {
  const auto squared = [](const Tensor& x) { return centred(x).matmul(x); };
  const Tensor x = randn({7, 7}, first_card);
  const auto compiled = check_like_eager(squared, x);
  std::vector<Tensor> results[2];
  const auto work = [&](int thread) {
    const cuda::StreamGuard guard{cuda::Stream()};
    for (int i = 0; i < calls; ++i) results[thread].push_back(compiled(x * (thread + i)));
    cuda::current_stream().synchronize();
  };
  std::thread other(work, 1);
  work(0);
  other.join();
  for (const int thread : {0, 1}) {
    for (int i = 0; i < calls; ++i) CHECK_SAME(results[thread][i], squared(x * (thread + i)));
  }
}

}  // namespace retape::testing
