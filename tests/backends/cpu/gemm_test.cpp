#include <omp.h>

#include <atomic>
#include <cmath>
#include <complex>
#include <limits>
#include <thread>
#include <utility>
#include <vector>

#include "exact_operands.h"

using rt::testing::differences;
using rt::testing::small_integers;

namespace {

using Number = std::complex<double>;

rt::Tensor reference(const rt::Tensor& a, const rt::Tensor& b, const rt::Tensor& bias = {}) {
  const int64_t rows = a.size(-2);
  const int64_t depth = a.size(-1);
  const int64_t columns = b.size(-1);
  const auto left = a.to_vector<Number>();
  const auto right = b.to_vector<Number>();
  const auto first = bias.defined() ? bias.to_vector<Number>() : std::vector<Number>(columns);
  std::vector<Number> result;
  for (int64_t row = 0; row < a.numel() / depth; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      Number sum = first[column];
      for (int64_t k = 0; k < depth; ++k) {
        sum += left[row * depth + k] * right[(row / rows * depth + k) * columns + column];
      }
      result.push_back(sum);
    }
  }
  rt::Shape shape = a.shape();
  shape.back() = columns;
  const rt::Tensor values = rt::tensor(result, shape);
  return a.is_complex() ? values : values.view_as_real().select(-1, 0).to(rt::int64);
}

/// A stack of matrices in each way that strides can lay one out.
std::vector<rt::Tensor> stacks(int64_t count, int64_t rows, int64_t columns, rt::DType dtype) {
  const auto make = [&](const rt::Shape& shape) { return small_integers(shape, dtype); };
  const rt::Shape shape{count, rows, columns};
  return {make(shape),
          make({count, columns, rows}).transpose(1, 2),
          make({count, rows, columns + 3}).slice(2, 1, columns + 1),
          make({count, columns, rows + 2}).slice(2, 2).transpose(1, 2),
          make({count, rows, 2 * columns}).slice(2, 0, {}, 2),
          make({rows, count, columns}).transpose(0, 1),
          make({columns, count, rows}).permute({1, 2, 0}),
          make({rows, columns, count}).permute({2, 0, 1}),
          make({2 * count, rows, columns}).slice(0, 0, {}, 2),
          make({1, rows, columns}).expand(shape),
          make({1, columns, rows}).transpose(1, 2).expand(shape),
          make({count, 1, columns}).expand(shape),
          make({count, rows, 1}).expand(shape),
          make({1, 1, 1}).expand(shape),
          make({count + rows + columns}).as_strided(shape, {1, 1, 1}),
          make({count + rows, columns}).as_strided(shape, {columns, columns, 1})};
}

struct Sizes {
  int64_t count;
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

void check_every_layout(Sizes sizes, rt::DType dtype) {
  const auto lefts = stacks(sizes.count, sizes.rows, sizes.depth, dtype);
  const auto rights = stacks(sizes.count, sizes.depth, sizes.columns, dtype);
  for (const rt::Tensor& a : lefts) {
    for (const rt::Tensor& b : rights) {
      INFO(fmt::format("{}: {} by {} @ {} by {}", dtype, a.shape(), a.stride(), b.shape(),
                       b.stride()));
      CHECK(differences(a.bmm(b), reference(a, b)) == 0);
    }
  }
}

const std::vector<rt::DType> inexact_dtypes{rt::float16, rt::bfloat16,  rt::float32,
                                            rt::float64, rt::complex64, rt::complex128};

}  // namespace

TEST_SUITE_BEGIN("products");

TEST_CASE("gemm takes any strides") {
  for (const rt::DType dtype : {rt::float32, rt::bfloat16, rt::float64, rt::int32}) {
    for (const Sizes sizes :
         {Sizes{2, 2, 3, 4}, Sizes{1, 7, 19, 17}, Sizes{3, 7, 9, 17}, Sizes{2, 1, 20, 18},
          Sizes{2, 18, 20, 1}, Sizes{2, 18, 1, 20}, Sizes{1, 1, 300, 1}}) {
      check_every_layout(sizes, dtype);
    }
  }
  check_every_layout({2, 5, 7, 9}, rt::complex64);
}

TEST_CASE("gemm takes stacks of tiny matrices in any strides") {
  for (const rt::DType dtype : {rt::float32, rt::float64}) {
    for (const Sizes sizes : {Sizes{35, 3, 3, 3}, Sizes{17, 2, 9, 7}, Sizes{9, 16, 4, 1}}) {
      check_every_layout(sizes, dtype);
    }
    const rt::testing::Threads threads(3);
    const rt::Tensor a = small_integers({3001, 3, 4}, dtype);
    const rt::Tensor b = small_integers({1, 4, 5}, dtype).expand({3001, 4, 5});
    CHECK(differences(a.bmm(b), reference(a, b)) == 0);
  }
}

TEST_CASE("gemm is right on any number of threads") {
  for (const int count : {1, 2, 3}) {
    const rt::testing::Threads threads(count);
    for (const rt::DType dtype : {rt::float32, rt::bfloat16, rt::float64, rt::int64}) {
      for (const auto [stack, rows, depth, columns] :
           {Sizes{1, 67, 130, 71}, Sizes{6, 33, 41, 35}, Sizes{1, 5, 4100, 17},
            Sizes{1, 197, 40, 37}, Sizes{1, 1, 700, 203}, Sizes{3, 171, 300, 1}}) {
        const rt::Tensor a = small_integers({stack, depth, rows}, dtype).transpose(1, 2);
        const rt::Tensor b = small_integers({stack, columns, depth}, dtype).transpose(1, 2);
        const rt::Tensor expected = reference(a, b);
        INFO(fmt::format("{} threads, {}: {} @ {}", count, dtype, a.shape(), b.shape()));
        CHECK(differences(a.bmm(b), expected) == 0);
        CHECK(differences(a.contiguous().bmm(b), expected) == 0);
        CHECK(differences(a.bmm(b.contiguous()), expected) == 0);
        CHECK(differences(a.contiguous().bmm(b.contiguous()), expected) == 0);
      }
    }
  }
}

TEST_CASE("gemm is right at the edges of its blocks") {
  for (const rt::DType dtype : {rt::float32, rt::float64}) {
    for (const auto [stack, rows, depth, columns] :
         {Sizes{1, 8, 257, 49}, Sizes{1, 55, 530, 150}, Sizes{1, 149, 300, 67},
          Sizes{1, 25, 40, 900}}) {
      const rt::Tensor a = small_integers({rows, depth}, dtype);
      const rt::Tensor b = small_integers({depth, columns}, dtype);
      const rt::Tensor bias = small_integers({columns}, dtype);
      const rt::Tensor expected = reference(a, b, bias);
      for (const rt::Tensor& left : {a, a.t().contiguous().t()}) {
        INFO(fmt::format("{}: {} by {} @ {}", dtype, a.shape(), left.stride(), b.shape()));
        CHECK(differences(rt::linear(left, b.t(), bias), expected) == 0);
        CHECK(differences(rt::linear(left, b.t().contiguous(), bias), expected) == 0);
      }
    }
  }
}

TEST_CASE("the libraries' products agree with those of the own loops") {
  for (const rt::DType dtype : {rt::float32, rt::float64}) {
    for (const int64_t count : {1, 3}) {
      // Only the whole is large enough for a library.
      const rt::Tensor a = small_integers({count, 530 / count, 520}, dtype);
      const rt::Tensor b = small_integers({count, 520, 510}, dtype);
      const rt::Tensor expected = rt::cat({a.bmm(b.slice(2, 0, 250)), a.bmm(b.slice(2, 250))}, 2);
      for (const rt::Tensor& left : {a, a.mT().contiguous().mT()}) {
        CHECK(differences(left.bmm(b), expected) == 0);
        CHECK(differences(left.bmm(b.mT().contiguous().mT()), expected) == 0);
      }
      const rt::Tensor bias = small_integers({510}, dtype);
      CHECK(differences(rt::linear(a.flatten(0, 1), b[0].t(), bias)[0], expected[0][0] + bias) ==
            0);
    }
  }
}

TEST_CASE("gemm adds a bias in any stride") {
  for (const rt::DType dtype : inexact_dtypes) {
    for (const auto& [rows, size] : {std::pair{2, 1}, {9, 1}, {1, 37}, {4, 3}, {38, 37}}) {
      const rt::Tensor x = small_integers({rows, 70}, dtype);
      const rt::Tensor weight = small_integers({size, 70}, dtype);
      for (const rt::Tensor& bias :
           {small_integers({size}, dtype), small_integers({2 * size}, dtype).slice(0, 0, {}, 2),
            small_integers({1}, dtype).expand({size})}) {
        INFO(fmt::format("{}, {} columns, bias by {}", dtype, size, bias.stride()));
        CHECK(differences(rt::linear(x, weight, bias), reference(x, weight.t(), bias)) == 0);
      }
    }
  }
}

TEST_CASE("gemm wraps integers") {
  for (const rt::DType dtype : {rt::uint8, rt::int8, rt::int16, rt::int32}) {
    const rt::Tensor a = rt::randint(-100000, 100000, {5, 9}).to(dtype);
    const rt::Tensor b = rt::randint(-100000, 100000, {9, 21}).to(dtype);
    CHECK(differences(a.mm(b), reference(a, b)) == 0);
  }
  const rt::Tensor highest = rt::full({1, 1}, std::numeric_limits<int64_t>::max());
  CHECK(highest.mm(rt::full({1, 1}, 2)).item<int64_t>() == -2);
}

TEST_CASE("gemm spreads a NaN along its row and no further") {
  for (const rt::DType dtype : inexact_dtypes) {
    const rt::Tensor a = rt::ones({9, 20}, {.dtype = dtype});
    a.select(0, 4).select(0, 19).fill_(std::nan(""));
    const rt::Tensor product = a.mm(rt::zeros({20, 7}, {.dtype = dtype}));
    CHECK(product.ne(product).sum(1).to_vector<int64_t>() ==
          std::vector<int64_t>{0, 0, 0, 0, 7, 0, 0, 0, 0});
  }
}

TEST_CASE("gemm outlives the bound on kept primitives") {
  const rt::Tensor a = small_integers({400, 17}, rt::bfloat16);
  const rt::Tensor b = small_integers({17, 16}, rt::bfloat16);
  const rt::Tensor expected = reference(a, b);
  for (int64_t turn = 0; turn < 420; ++turn) {
    const int64_t rows = turn % 400 + 1;
    CHECK(differences(a.slice(0, 0, rows).mm(b), expected.slice(0, 0, rows)) == 0);
  }
}

TEST_CASE("gemm runs on several of the program's threads at once") {
  std::atomic<int64_t> wrong = 0;
  std::vector<std::jthread> team;
  for (const rt::DType dtype : {rt::float32, rt::float32, rt::float64, rt::float64}) {
    const rt::Tensor a = small_integers({70, 65}, dtype);
    const rt::Tensor b = small_integers({66, 65}, dtype).t();
    team.emplace_back([a, b, &wrong, expected = reference(a, b)] {
      for (int turn = 0; turn < 30; ++turn) wrong += differences(a.mm(b), expected);
    });
  }
  team.clear();
  CHECK(wrong == 0);
}

TEST_CASE("gemm leaves OpenMP's thread count alone") {
  const int before = omp_get_max_threads();
  const rt::testing::Threads threads(before + 1);
  for (const rt::DType dtype : {rt::float32, rt::float64}) {
    for (const int64_t size : {16, 80, 520}) {
      const rt::Tensor a = small_integers({size, size}, dtype);
      a.mm(a);
      CHECK(omp_get_max_threads() == before);
    }
  }
}

TEST_SUITE_END();
