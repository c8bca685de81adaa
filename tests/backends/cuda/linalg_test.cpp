// What the cases of tests/ops/linalg_test.cpp do not reach on a card.

#include "retape/ops/linalg.h"

#include <cmath>
#include <fstream>
#include <iterator>
#include <thread>

#include "backends/cuda/on_both.h"

namespace retape::testing {
namespace {

using namespace linalg;

/// Too long for the own kernels and for Jacobi's method.
constexpr int64_t long_side = 33;

constexpr Tolerance rounding = {1e-4, 1e-4};

bool has_loaded_cusolver() {
  std::ifstream maps("/proc/self/maps");
  return std::string(std::istreambuf_iterator<char>(maps), {}).find("libcusolver") !=
         std::string::npos;
}

Tensor positive_definite(int64_t count, int64_t side) {
  const Tensor root = randn({count, side, side}) / std::sqrt(side);
  return root.matmul(root.mT()) + eye(side);
}

}  // namespace

// It must be the program's first case with linear algebra.
TEST_CASE("cuSOLVER is loaded only when it is needed") {
  manual_seed(0);
  const Tensor small = positive_definite(2, long_side - 1);
  CHECK_CLOSE(cholesky(small.cuda()), cholesky(small), rounding);
  CHECK_CLOSE(inv(small.cuda()), inv(small), rounding);
  const Tensor tall = randn({2, long_side - 1, 5}, {.dtype = complex64});
  CHECK_CLOSE(qr(tall.cuda()).Q, qr(tall).Q, rounding);
  CHECK_FALSE(has_loaded_cusolver());
  cholesky(eye(long_side).cuda());
  CHECK(has_loaded_cusolver());
}

// without_solver_test runs it, on a plugin that lacks the module.
TEST_CASE("a missing cuSOLVER is explained" * doctest::skip()) {
  const Tensor identity = eye(long_side).cuda();
  CHECK_ERROR(DeviceError, "cholesky: on a card it needs cuSOLVER", cholesky(identity));
  CHECK_ERROR(DeviceError, "svd: on a card it needs cuSOLVER", svdvals(identity));
  CHECK_SAME(cholesky(4 * eye(3).cuda()), 2 * eye(3));
}

TEST_CASE("cuSOLVER's failures name the first batch element that has one") {
  const auto with = [](int64_t row, int64_t column, double value) {
    const Tensor a = eye(long_side).repeat({3, 1, 1});
    a[{1, row, column}] = value;
    a[{1, 9, 9}] = 0;
    a[{2, 0, 0}] = 0;
    return a.cuda();
  };
  CHECK_ERROR(LinAlgError, "element 1 is singular: its pivot 4 is zero", inv(with(4, 4, 0)));
  for (const double bad : {2.0, nan, -inf}) {
    CHECK_ERROR(LinAlgError,
                "element 1 is not positive-definite, from its leading minor of order 5",
                cholesky(with(4, 2, bad)));
  }
  CHECK_ERROR(LinAlgError, "element 1 holds an infinity or NaN", eigh(with(4, 2, inf)));
  CHECK_ERROR(LinAlgError, "element 1 holds an infinity or NaN", svd(with(2, 4, nan)));
}

TEST_CASE("eig and the LU factors of rectangles come from cuSOLVER") {
  manual_seed(0);
  for (const DType dtype : {float32, complex128}) {
    const Tensor a = randn({2, 5, 5}, {.dtype = dtype});
    const auto [values, vectors] = eig(a.cuda());
    CHECK_CLOSE(a.to(values.dtype()).matmul(vectors.cpu()),
                vectors.cpu() * values.cpu().unsqueeze(-2), rounding);
    CHECK_CLOSE(eigvals(a.cuda()).cpu().sum(-1), values.cpu().sum(-1), rounding);
    for (const Tensor& part : {a.slice(-1, 2), a.slice(-2, 2)}) {
      const auto [p, l, u] = lu(part.cuda());
      CHECK_CLOSE(p.cpu().matmul(l.cpu()).matmul(u.cpu()), part, rounding);
    }
  }
  const Tensor spoilt = eye(3).repeat({2, 1, 1});
  spoilt[{1, 0, 2}] = nan;
  CHECK_ERROR(LinAlgError, "element 1 holds an infinity or NaN", eig(spoilt.cuda()));
}

TEST_CASE("cholesky_ex tells each failure, of the own kernel and of cuSOLVER") {
  for (const int64_t side : {int64_t{6}, long_side}) {
    const Tensor a = eye(side).repeat({3, 1, 1});
    a[{0, 4, 2}] = 2;
    a[{2, 1, 1}] = nan;
    const auto [factor, info] = cholesky_ex(a.cuda());
    CHECK_SAME(info, tensor({5, 0, 2}, {.dtype = int32}));
    CHECK_SAME(factor[1], eye(side));
  }
}

TEST_CASE("a batch may exceed a grid and a call of Jacobi's method, and hold singular matrices") {
  manual_seed(0);
  const Tensor a = positive_definite(16390, 2);
  CHECK_CLOSE(cholesky(a.cuda()), cholesky(a), rounding);
  CHECK_CLOSE(inv(a.cuda()), inv(a), rounding);

  // On these, the simulator's Jacobi method does not converge.
  a[3] = 0;
  a[-2] = tensor({{0.0, 0.0}, {0.0, 3.0}});
  const auto [q, r] = qr(a.cuda());
  CHECK_CLOSE(q.cpu().matmul(r.cpu()), a, rounding);
  const auto [values, vectors] = eigh(a.cuda());
  CHECK_CLOSE((vectors.cpu() * values.cpu().unsqueeze(-2)).matmul(vectors.cpu().mT()), a, rounding);
  const auto [u, singular_values, vh] = svd(a.cuda());
  CHECK_CLOSE((u.cpu() * singular_values.cpu().unsqueeze(-2)).matmul(vh.cpu()), a, rounding);
}

TEST_CASE("a borrowed complex triangle need be aligned only to its parts") {
  manual_seed(0);
  const Shape shape = {long_side, long_side};
  const Tensor parts = (randn(2 * long_side * long_side + 1) * 0.1).cuda();
  const Tensor a = from_blob(parts.data_ptr<float>() + 1, shape, complex64, {.device = "cuda"});
  const Tensor b = randn(shape, {.dtype = complex64});
  CHECK_CLOSE(solve_triangular(a, b.cuda(), {.unitriangular = true}),
              solve_triangular(a.cpu(), b, {.unitriangular = true}), rounding);
}

TEST_CASE("linear algebra follows the thread, the card and the stream") {
  manual_seed(0);
  const Tensor a = positive_definite(2, long_side);
  const auto check_on = [&](int card) {
    const cuda::DeviceGuard on_card(card);
    const cuda::Stream stream;
    const cuda::StreamGuard on_stream(stream);
    const Tensor there = a.to(Device(DeviceType::cuda, card));
    const cuda::DeviceGuard elsewhere(0);
    CHECK_CLOSE(inv(there).cpu(), inv(a), rounding);
    CHECK_CLOSE(solve_triangular(there, there, {.unitriangular = true}).cpu(),
                solve_triangular(a, a, {.unitriangular = true}), rounding);
    CHECK_CLOSE(qr(there).Q.cpu(), qr(a).Q, rounding);
    CHECK_CLOSE(eigvalsh(there).cpu(), eigvalsh(a), rounding);
  };
  for (int card = 0; card < cuda::device_count(); ++card) {
    check_on(card);
    std::thread(check_on, card).join();
  }
}

TEST_CASE("a graph records only the linear algebra that needs no wait and no cuSOLVER") {
  manual_seed(0);
  const Tensor small = eye(3).cuda();
  const Tensor large = eye(long_side).cuda();
  CHECK_ERROR(DeviceError, "cholesky, which reads back whether it failed, cannot be recorded",
              cuda::Graph([&] { cholesky(small); }));
  CHECK_ERROR(DeviceError, "eigh, which reads back", cuda::Graph([&] { eigh(large); }));
  CHECK_ERROR(DeviceError, "qr on cuSOLVER cannot be recorded", cuda::Graph([&] { qr(large); }));

  Tensor q;
  cuda::Graph graph([&] { q = qr(small).Q; });
  const Tensor a = randn({3, 3});
  small.copy_(a);
  graph.replay();
  CHECK_CLOSE(q, qr(a).Q, rounding);
}

}  // namespace retape::testing
