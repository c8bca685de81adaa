#include <cmath>

#include "exact_operands.h"
#include "retape/ops/linalg.h"

namespace retape::testing {
namespace {

using namespace linalg;

/// Well conditioned, with the rows of each matrix in another order, so that each has its own
/// pivots.
Tensor shuffled_matrices(int64_t count, int64_t side, DType dtype) {
  const Tensor noise = randn({count, side, side}, {.dtype = dtype}) / (4 * std::sqrt(side));
  return noise + eye(side, noise.options())(rand({count, side}).argsort(-1));
}

Tolerance tolerance_of(DType dtype) { return {0, dtype == float32 ? 2e-5 : 1e-13}; }

Tensor wide_product(const Tensor& a, const Tensor& b) {
  return a.to(float64).matmul(b.to(float64)).to(a.dtype());
}

}  // namespace

TEST_CASE("real systems are solved in lanes and in panels") {
  manual_seed(0);
  struct Sizes {
    int64_t count;
    int64_t side;
    int64_t columns;
  };
  const Threads threads(3);
  for (const DType dtype : {float32, float64}) {
    for (const auto [count, side, columns] :
         {Sizes{37, 1, 1}, Sizes{4001, 3, 2}, Sizes{19, 7, 1}, Sizes{19, 16, 16}, Sizes{2, 5, 17},
          Sizes{2, 17, 4}, Sizes{1, 44, 151}}) {
      INFO(fmt::format("{} of side {} with {} columns in {}", count, side, columns, dtype));
      const Tensor a = shuffled_matrices(count, side, dtype);
      const Tensor b = randn({count, side, columns}, a.options()).requires_grad_();
      const Tensor x = solve(a, b);
      CHECK_CLOSE(wide_product(a, x), b, tolerance_of(dtype));
      x.backward({b.detach()});
      CHECK_CLOSE(wide_product(a.mT(), b.grad()), b, tolerance_of(dtype));

      const Tensor square = a.matmul(a.mT());
      const Tensor lower = cholesky(square);
      CHECK_SAME(lower, lower.tril());
      CHECK_CLOSE(wide_product(lower, lower.mT()), square, tolerance_of(dtype));

      for (const bool unit : {false, true}) {
        for (const bool upper : {false, true}) {
          const Tensor triangle = (upper ? lower.mT() : lower).contiguous();
          const Tensor meant = unit ? triangle.clone() : triangle;
          if (unit) meant.diagonal(0, -2, -1).fill_(1);
          const Tensor stored = triangle.masked_fill(triangle == 0, nan);
          for (const Tensor& given : {stored, stored.mT().contiguous().mT()}) {
            const Tensor y = solve_triangular(given, b, {.upper = upper, .unitriangular = unit});
            CHECK_CLOSE(wide_product(meant, y), b, tolerance_of(dtype));
          }
        }
      }
    }
  }
}

TEST_CASE("a tiny matrix gives the same bits alone and among any neighbours") {
  manual_seed(0);
  for (const DType dtype : {float32, float64}) {
    for (const int64_t side : {2, 3, 9}) {
      const Tensor a = shuffled_matrices(35, side, dtype);
      a[1] = nan;
      a(17, 0, 0) = inf;
      const Tensor inverses = inv(a.slice(0, 0, 17));
      const Tensor squares = a.bmm(a);
      a[3] = 0;
      const Tensor determinants = det(a);
      CHECK(determinants[3].item<double>() == 0);
      for (const int64_t i : {0, 2, 4, 15, 16}) {
        CHECK_SAME(inverses[i], inv(a[i]));
        CHECK_SAME(determinants[i], det(a[i]));
        const Tensor copies = a[i].repeat({9, 1, 1});
        CHECK_SAME(squares[i], copies.bmm(copies)[8]);
      }
    }
  }
}

TEST_CASE("the first failure in a stack is reported, in whichever lane and thread it is") {
  const Threads threads(2);
  for (const DType dtype : {float32, float64}) {
    for (const int64_t first : {0, 21, 9000}) {
      const Tensor a = eye(2, {.dtype = dtype}).repeat({9003, 1, 1});
      // A third is rounded, but three times it rounds to 1.
      a[first] = tensor({{3.0, 3.0}, {1.0, 1.0}}, a.options());
      a[first + 1] = 0;
      CHECK_ERROR(LinAlgError,
                  fmt::format("batch element {} is singular: its pivot 1", first).c_str(), inv(a));
      a[first] = ones({2, 2}, a.options());
      CHECK_ERROR(
          LinAlgError,
          fmt::format("element {} is not positive-definite, from its leading minor of order 2",
                      first)
              .c_str(),
          cholesky(a));
    }
  }
}

}  // namespace retape::testing
