// The extremes so far, and logcumsumexp, which measures its terms from the maximum so far.

#include <cmath>
#include <limits>
#include <numbers>

#include "families.h"
#include "reduction/fold.h"
#include "reduction/rows.h"
#include "reduction/scan.h"
#include "retape/core/make.h"
#include "retape/kernels/reduction.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using detail::LinearRecurrence;
using detail::scan_batch;
using detail::ScanDirection;

/// Gives the values and their positions.
template <bool Largest>
struct RunningExtreme {
  static constexpr const char* name = Largest ? "cummax" : "cummin";
  static constexpr int statistics = 1;
  ScanDirection direction;

  TensorList forward(const Tensor& x) const {
    const Tensor keys =
        x.contiguous().to(x.is_floating_point() ? detail::widened(x.dtype()) : int64);
    const Tensor positions = detail::make_empty(x.shape(), int64, x.device());
    if (x.numel() > 0) {
      const Shape blocks = detail::blocks_of(x, direction.dim);
      kernels::running_argmax.on(x)(positions.view(blocks), keys.view(blocks), Largest);
    }
    return {x.gather(direction.dim, positions), positions};
  }
  static void save(Saver& saver) { saver.output(1); }
  TensorList backward(const Context& c) const {
    return zeros_like(c.grad()).scatter_add_(direction.dim, c.output(1), c.grad());
  }
  TensorList batch(const BatchContext& b) const { return scan_batch(*this, b); }
};

// It computes in double precision, since each term is rescaled whenever the maximum rises.
struct Logcumsumexp {
  static constexpr const char* name = "logcumsumexp";
  static constexpr int statistics = 1;  ///< the largest real part so far
  ScanDirection direction;

  /// The running sums of exp(x - top), as a recurrence whose factors and terms are at most 1.
  struct Sums {
    Sums(ScanDirection direction, const Tensor& x, const Tensor& top) {
      constexpr double largest = std::numeric_limits<double>::max();
      const Tensor shift = top.clamp(-largest, largest);
      const Tensor shifted = x - shift;
      // Only plus infinity is above the shift. Such elements count equally.
      terms = where(shifted.real() > 0, 0, shifted).exp();
      factors = (direction.previous(shift, -INFINITY) - shift).exp().to(x.dtype());
      totals = call(LinearRecurrence{direction}, factors, terms);
    }

    Tensor terms;
    Tensor factors;
    Tensor totals;
  };

  /// The logarithms of the sums without their largest term's 1, which would round the others away.
  Tensor of_reals(const Tensor& x, const Tensor& top) const {
    const Tensor before = direction.previous(top, -INFINITY);
    const Tensor rise = where(x == before, 0, x - before);
    const Tensor terms = rise.abs().neg_().exp_();
    return direction.scan(where(rise > 0, terms, 1), terms).log1p_().add_(top);
  }

  /// As in repeated logaddexp, an angle is the one nearest to that of the larger operand.
  Tensor of_complex(const Tensor& x, const Tensor& top) const {
    constexpr double turn = 2 * std::numbers::pi;
    const Tensor principal = Sums(direction, x, top).totals.log_().add_(top);
    const Tensor leads = x.real() >= direction.previous(principal.real(), -INFINITY);
    const Tensor angles = principal.imag();
    const Tensor anchors = where(leads, x.imag(), direction.previous(angles, 0));
    const Tensor turns = direction.scan(~leads, ((anchors - angles) / turn).round_());
    return complex(principal.real(), angles + turn * turns);
  }

  TensorList forward(const Tensor& x) const {
    RETAPE_CHECK(is_inexact(x.dtype()), DTypeError,
                 "logcumsumexp: it is not defined for {}; convert the tensor with to()", x.dtype());
    const Tensor wide = x.contiguous().to(promote_types(x.dtype(), float64));
    const Tensor top = wide.real().cummax(direction.dim).values;
    return {(x.is_complex() ? of_complex(wide, top) : of_reals(wide, top)).to(x.dtype()), top};
  }
  static void save(Saver& saver) {
    saver.input(0);
    saver.output(1);
  }
  // No exponent is positive, and nothing is taken from the rounded result. A stretch of minus
  // infinities gets no gradient, as in logsumexp.
  TensorList backward(const Context& c) const {
    const Sums sums(direction, c.input(0).to(promote_types(c.dtype(0), float64)), c.output(1));
    const Tensor by_totals = detail::divided_or_zero(c.grad(), sums.totals.conj());
    return LinearRecurrence::total_grad(direction, sums.factors, by_totals) * sums.terms.conj();
  }
  TensorList batch(const BatchContext& b) const { return scan_batch(*this, b); }
};

template <class Op>
ValuesAndIndices running_extreme(const Tensor& x, int64_t dim) {
  if (x.dim() > 0) detail::check_ordered(Op::name, x);
  const Op op{{detail::wrap_dim(Op::name, dim, x.dim())}};
  const TensorList results = call_all(Op{op}, InputList(x));
  return {results[0], results[1]};
}

}  // namespace

ValuesAndIndices Tensor::cummax(int64_t dim) const {
  return running_extreme<RunningExtreme<true>>(*this, dim);
}

ValuesAndIndices Tensor::cummin(int64_t dim) const {
  return running_extreme<RunningExtreme<false>>(*this, dim);
}

Tensor Tensor::logcumsumexp(int64_t dim) const {
  return call(Logcumsumexp{{detail::wrap_dim(Logcumsumexp::name, dim, this->dim())}}, *this);
}

void detail::register_running_extreme_ops() {
  OpFamily("reduction").add<RunningExtreme<true>, RunningExtreme<false>, Logcumsumexp>();
}

}  // namespace retape
