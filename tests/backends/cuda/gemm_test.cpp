#include <thread>

#include "backends/cpu/exact_operands.h"
#include "backends/cuda/placement.h"
#include "retape/core/cuda.h"
#include "retape/kernels/products.h"

namespace retape::testing {
namespace {

constexpr DType inexact_dtypes[] = {float16, bfloat16, float32, float64, complex64, complex128};

constexpr Placement by_rows{"by rows"};
constexpr Placement placements[] = {by_rows,
                                    {.name = "by columns", .order = Placement::last_two_swapped},
                                    {.name = "with margins", .margin = 3},
                                    {.name = "at an odd element", .offset = 1},
                                    {.name = "by columns at the third",
                                     .order = Placement::last_two_swapped,
                                     .margin = 2,
                                     .offset = 2},
                                    {.name = "with gaps", .step = 2}};

Tensor product(const Tensor& a, const Tensor& b, const Tensor& bias = {}) {
  Shape shape = a.shape();
  shape.back() = b.size(-1);
  const Tensor blank = full(shape, is_inexact(a.dtype()) ? nan : 99, {.dtype = a.dtype()});
  Tensor result = blank.to(a.device());
  kernels::gemm.on(a)(result, a, b, bias);
  return result.cpu();
}

}  // namespace

TEST_CASE("products agree in every dtype, size and layout") {
  // The stack, if there is one, then rows, depth and columns.
  const Shape problems[] = {{1, 1, 1}, {5, 7, 3},   {1, 9, 4},    {6, 9, 1},    {4, 1, 5},
                            {1, 9, 1}, {16, 8, 24}, {1, 3, 4, 5}, {3, 5, 7, 3}, {2, 8, 16, 1}};
  for (const DType dtype : inexact_dtypes) {
    for (const Shape& sizes : problems) {
      Shape b_shape = sizes;
      b_shape.erase(sizes.size() - 3);
      const Tensor a = small_integers(sizes.sublist(0, sizes.size() - 1), dtype);
      const Tensor b = small_integers(b_shape, dtype);
      const Tensor bias = small_integers(sizes.back(), dtype);
      const Tensor plain = product(a, b);
      const Tensor biased = product(a, b, bias);
      for (const Placement& place : placements) {
        INFO(fmt::format("{} in {}, {}", sizes, dtype, place.name));
        CHECK_SAME(product(on_card(a, place), b.cuda()), plain);
        CHECK_SAME(product(a.cuda(), on_card(b, place)), plain);
        CHECK_SAME(product(a.cuda(), b.cuda(), on_card(bias, place)), biased);
        CHECK_SAME(product(on_card(a, place), on_card(b, place), on_card(bias, place)), biased);
      }
    }
  }
}

TEST_CASE("an operand may repeat a matrix, a row or a column") {
  const Tensor b = small_integers({4, 6, 3});
  for (const Shape& distinct : {Shape{1, 5, 6}, Shape{4, 1, 6}, Shape{4, 5, 1}, Shape{1, 1, 1}}) {
    const Tensor a = small_integers(distinct);
    for (const Placement& place : placements) {
      CHECK_SAME(product(on_card(a, place).expand({4, 5, 6}), b.cuda()),
                 product(a.expand({4, 5, 6}), b));
    }
  }
}

TEST_CASE("a long sum of 16-bit numbers is rounded once") {
  for (const DType dtype : {float16, bfloat16}) {
    const Tensor a = randint(0, 4, {8, 4096}).to(dtype);
    const Tensor b = randint(0, 4, {4096, 8}).to(dtype);
    CHECK_SAME(product(a.cuda(), b.cuda()), product(a.to(float32), b.to(float32)).to(dtype));
  }
}

TEST_CASE("integers are multiplied too") {
  for (const DType dtype : {uint8, int32, int64}) {
    const Tensor a = small_integers({2, 5, 7}, int64).to(dtype);
    const Tensor b = small_integers({2, 3, 7}, int64).to(dtype);
    const Tensor bias = small_integers(3, int64).to(dtype);
    CHECK_SAME(product(a.cuda(), b.cuda().mT(), bias.cuda()), product(a, b.mT(), bias));
  }
}

TEST_CASE("a stack may be longer than a grid") {
  const Tensor a = small_integers({70001, 1, 2});
  const Tensor b = small_integers({70001, 2, 1});
  CHECK_SAME(product(a.cuda(), b.cuda()), product(a, b));
}

TEST_CASE("float32 products keep all their bits unless TF32 is allowed") {
  const Tensor x = rand({128, 128}) + 1;
  const Tensor identity = eye(128).cuda();
  const cuda::Tf32 before = cuda::get_allow_tf32();
  cuda::set_allow_tf32({.matmul = true});
  CHECK_CLOSE(product(x.cuda(), identity), x, {1e-3, 0});
  cuda::set_allow_tf32({.matmul = false});
  CHECK_SAME(product(x.cuda(), identity), x);
  cuda::set_allow_tf32(before);
}

TEST_CASE("plans are made again after many other sizes") {
  const Tensor a = small_integers({600, 3});
  const Tensor b = small_integers({3, 2});
  const Tensor expected = product(a, b);
  const Tensor card_a = a.cuda();
  const Tensor card_b = b.cuda();
  for (int64_t i = 0; i < 700; ++i) {
    const int64_t rows = 1 + i % 600;
    CHECK_SAME(product(card_a.narrow(0, 0, rows), card_b), expected.narrow(0, 0, rows));
  }
}

TEST_CASE("threads that come and go use the libraries on every card") {
  const auto layers = [](const Tensor& x, const Tensor& weight) {
    const Tensor features = conv2d(x, weight).flatten(1);
    return features.matmul(features.t()).softmax(1).cpu();
  };
  const Tensor x = randn({3, 2, 4, 4}) / 4;
  const Tensor weight = randn({2, 2, 3, 3}) / 4;
  for (int generation = 0; generation < 2; ++generation) {
    std::vector<Tensor> results(4);
    std::vector<std::thread> threads;
    for (size_t i = 0; i < results.size(); ++i) {
      threads.emplace_back([&, i] {
        const int card = static_cast<int>(i) % cuda::device_count();
        cuda::set_stream(cuda::Stream(card));
        results[i] = layers(x.cuda(card), weight.cuda(card));
      });
    }
    for (std::thread& thread : threads) thread.join();
    for (const Tensor& result : results) CHECK_CLOSE(result, layers(x, weight), {1e-4, 1e-5});
  }
}

}  // namespace retape::testing
