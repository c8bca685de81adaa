#include "exact_operands.h"
#include "retape/ops/linalg.h"

namespace retape::testing {
namespace {

using namespace linalg;

/// Random ones, and some of every rank, with repeated values, and with rows of very unlike sizes.
Tensor hard_matrices(int64_t side) {
  const Tensor random = randn({101, side, side}, {.dtype = float64});
  const Tensor grades = (arange(side, random.options()) * -40).exp2();
  return cat({random, randint(-1, 2, {300, side, side}).to(float64),
              random * grades * grades.unsqueeze(1), random.slice(2, 0, 1) * random.slice(1, 0, 1),
              qr(random).Q, zeros_like(random[0]).unsqueeze(0)});
}

void check_orthogonal(const Tensor& q) {
  CHECK_CLOSE(q.mT().matmul(q), eye(q.size(-1), q.options()).expand_as(q), {0, 4e-15});
}

}  // namespace

TEST_CASE("tiny real matrices are rebuilt from their spectra, which are LAPACK's") {
  manual_seed(0);
  const Threads threads(3);
  const Tolerance tolerance = {0, 4e-14};
  for (int64_t side = 1; side <= 6; ++side) {
    for (const double unit : {1.0, 0x1p1018, 0x1p-1000}) {
      INFO("side ", side, " in units of ", unit);
      const Tensor a = hard_matrices(side);
      const auto [u, sizes, vh] = svd(a * unit);
      check_orthogonal(u);
      check_orthogonal(vh);
      CHECK_CLOSE((u * (sizes / unit).unsqueeze(1)).matmul(vh), a, tolerance);
      // Complex matrices go to LAPACK.
      CHECK_CLOSE(sizes / unit, svdvals(a.to(complex128)), tolerance);
      CHECK_SAME(svdvals(a * unit), sizes);

      const Tensor symmetric = a + a.mT();
      const Tensor given = symmetric.tril() * unit + full_like(a, nan).triu(1);
      const auto [values, vectors] = eigh(given);
      check_orthogonal(vectors);
      CHECK_CLOSE((vectors * (values / unit).unsqueeze(1)).matmul(vectors.mT()), symmetric,
                  tolerance);
      CHECK_CLOSE(values / unit, eigvalsh(symmetric.to(complex128)), tolerance);
      CHECK_SAME(eigvalsh(given), values);
    }
  }
}

TEST_CASE("the singular values of tiny matrices converge where they repeat") {
  manual_seed(0);
  for (int64_t side = 3; side <= 6; ++side) {
    const Tensor rotations = qr(randn({10000, side, side}, {.dtype = float64})).Q;
    const Tensor sizes = ones({side}, rotations.options());
    for (const double largest : {1.0, 3.0}) {
      INFO("side ", side, " with a largest value of ", largest);
      sizes(0) = largest;
      const Tensor found = svdvals((rotations * sizes).matmul(rotations.flip({0})));
      CHECK_CLOSE(found, sizes.expand_as(found), {0, 1e-14});
    }
  }
}

TEST_CASE("a tiny matrix has the same vectors alone and in a stack") {
  manual_seed(0);
  const Tensor a = hard_matrices(4).slice(0, 0, {}, 37);
  const Tensor vectors = eigh(a).eigenvectors;
  const Tensor u = svd(a).U;
  for (int64_t i = 0; i < a.size(0); ++i) {
    CHECK_SAME(eigh(a[i]).eigenvectors, vectors[i]);
    CHECK_SAME(svd(a[i]).U, u[i]);
  }
}

TEST_CASE("the first tiny matrix that is not finite is named") {
  const Tensor a = ones({30, 3, 3});
  a(11, 2, 0) = inf;
  a(12, 1, 1) = nan;
  CHECK_ERROR(LinAlgError, "batch element 11 holds an infinity", eigh(a));
  CHECK_ERROR(LinAlgError, "batch element 12 holds an infinity", eigvalsh(a.mT()));
  CHECK_ERROR(LinAlgError, "batch element 11 holds an infinity", svdvals(a.mT()));
}

}  // namespace retape::testing
