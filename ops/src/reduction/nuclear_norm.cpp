// If A = U S V*, its polar factor is Q = U V*. The nuclear norm is the trace of Q* A, and Q is its
// gradient. Q comes from matrix products alone, by the Newton-Schulz iteration.

#include <cmath>
#include <limits>

#include "families.h"
#include "reduction/fold.h"
#include "reduction/norm.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

// A step multiplies a small singular value by 1.5, so this many lift one from epsilon to 1.
constexpr int most_steps = 100;
// Derivatives settle later than the value: each further step doubles the orders that are right.
constexpr int fewest_steps = 3;

Tensor polar_factor(const Tensor& matrices) {
  if (matrices.size(-2) < matrices.size(-1)) return polar_factor(matrices.mT()).mT();
  Tensor q = matrices.to(promote_types(matrices.dtype(), float64));
  if (q.numel() == 0) return q;
  // No singular value may start above 1. The first scale keeps the second from overflowing.
  for (const double p : {std::numeric_limits<double>::infinity(), 2.0}) {
    q = detail::divided_or_zero(q, q.detach().norm(p, {-2, -1}, {.keepdim = true}));
  }
  const double rounding = 8 * std::numeric_limits<double>::epsilon() * std::sqrt(q.size(-1));
  for (int step = 1; step <= most_steps; ++step) {
    const Tensor change = (q - q.matmul(q.conj().mT().matmul(q))) * 0.5;
    q = q + change;
    const Tensor is_moving = change.detach().norm(2, {-2, -1}) > rounding;
    if (step >= fewest_steps && !is_moving.any().item<bool>()) break;
  }
  return q;
}

struct NuclearNorm {
  static constexpr const char* name = "nuclear_norm";
  static constexpr int statistics = 1;

  static TensorList forward(const Tensor& x) {
    Tensor q = polar_factor(x);
    return {(q.conj() * x).real().sum({-2, -1}).to(to_real(x.dtype())), q};
  }
  static void save(Saver& saver) {
    saver.input(0);
    saver.output(1);
  }
  static TensorList backward(const Context& c) {
    const Tensor q = c.recording() ? polar_factor(c.input(0)) : c.output(1);
    return q * c.grad().unsqueeze(-1).unsqueeze(-1);
  }
};

}  // namespace

Tensor detail::nuclear_norm(const Tensor& matrices) { return call(NuclearNorm(), matrices); }

void detail::register_nuclear_norm_ops() { OpFamily("reduction").add<NuclearNorm>(); }

}  // namespace retape
