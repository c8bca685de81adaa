// Products of many matrices.

#include <cmath>
#include <vector>

#include "composition.h"
#include "families.h"
#include "linalg/matrices.h"
#include "products/gemm.h"
#include "reduction/fold.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

/// Finds the brackets that need the fewest multiplications, by dynamic programming over the runs of
/// neighbouring matrices.
class MatrixChain {
 public:
  explicit MatrixChain(std::vector<Tensor> matrices)
      : matrices_(std::move(matrices)), runs_(matrices_.size() * matrices_.size()) {
    // A vector is a row at the start and a column at the end.
    std::vector<double> sides;
    for (const Tensor& x : matrices_) {
      sides.push_back(sides.empty() && x.dim() == 1 ? 1 : x.size(0));
    }
    sides.push_back(matrices_.back().dim() == 1 ? 1 : matrices_.back().size(1));
    for (size_t last = 1; last < matrices_.size(); ++last) {
      for (size_t first = last; first-- > 0;) {
        Run best = {INFINITY, first};
        for (size_t cut = first; cut < last; ++cut) {
          const double cost = run(first, cut).cost + run(cut + 1, last).cost +
                              sides[first] * sides[cut + 1] * sides[last + 1];
          if (cost < best.cost) best = {cost, cut};
        }
        run(first, last) = best;
      }
    }
  }

  Tensor product(size_t first, size_t last) {
    if (first == last) return matrices_[first];
    const size_t cut = run(first, last).cut;
    const Tensor left = product(first, cut);
    return detail::matmul_as("multi_dot", left, product(cut + 1, last));
  }

 private:
  struct Run {
    double cost = 0;
    size_t cut = 0;  ///< the last matrix of the left factor
  };

  Run& run(size_t first, size_t last) { return runs_[first * matrices_.size() + last]; }

  std::vector<Tensor> matrices_;
  std::vector<Run> runs_;
};

Tensor power_by_squaring(const Tensor& a, int64_t n) {
  // Only what is inverted must have one of LAPACK's dtypes.
  RETAPE_CHECK(a.dim() >= 2 && a.size(-2) == a.size(-1), ShapeError,
               "matrix_power: expected square matrices, got shape {}", a.shape());
  if (n < 0) detail::check_matrices("matrix_power", a);
  // The identity is written over a copy, which keeps the result on the tape.
  if (n == 0) return a.clone().copy_(detail::identities(a.shape(), a));
  if (n == 1) return a.clone();
  // In 16 bits each product would magnify the rounding of those before it.
  Tensor square = n < 0 ? linalg::inv(a) : detail::widen(a);
  const bool is_widened = square.dtype() != a.dtype();
  Tensor result;
  for (uint64_t bits = n < 0 ? -static_cast<uint64_t>(n) : n;; bits /= 2) {
    if (bits % 2 == 1) result = result.defined() ? result.matmul(square) : square;
    if (bits == 1) return is_widened ? result.to(a.dtype()) : result;
    square = detail::matmul_as("matrix_power", square, square);
  }
}

}  // namespace

Tensor linalg::multi_dot(const std::vector<Tensor>& tensors) {
  RETAPE_CHECK(tensors.size() >= 2, ValueError, "multi_dot: it needs at least two tensors, got {}",
               tensors.size());
  const auto body = [](const std::vector<Tensor>& factors) -> std::vector<Tensor> {
    const size_t last = factors.size() - 1;
    for (size_t i = 0; i <= last; ++i) {
      const int64_t rank = factors[i].dim();
      RETAPE_CHECK(rank == 2 || (rank == 1 && (i == 0 || i == last)), ShapeError,
                   "multi_dot: tensor {} has shape {}; each must be a matrix, or a vector if it is "
                   "the first or the last",
                   i, factors[i].shape());
      if (i > 0) detail::check_inner_sizes("multi_dot", factors[i - 1], factors[i]);
    }
    return {MatrixChain(factors).product(0, last)};
  };
  return detail::composed_of_list<"multi_dot">(body, tensors)[0];
}

Tensor linalg::matrix_power(const Tensor& a, int64_t n) {
  return detail::composed<"matrix_power">([=](const Tensor& x) { return power_by_squaring(x, n); },
                                          a);
}

void detail::register_matrix_chain_ops() {
  OpFamily("linalg").add_composites({"multi_dot", "matrix_power"});
}

}  // namespace retape
