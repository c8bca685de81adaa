#include "linalg/spectrum.h"

#include <cmath>

#include "families.h"
#include "linalg/matrices.h"
#include "retape/autograd/thread_state.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using detail::column_products;
using detail::is_zero_column;
using detail::Spectrum;

Tensor are_zero_columns(const TensorList& sides) {
  return is_zero_column(sides[0]) & is_zero_column(sides.back());
}

/// The same numbers, with some columns off the tape. Those would get gradients of zero, by which
/// the next order has a derivative of NaN.
Spectrum without_history(Spectrum s, const Tensor& is_unused) {
  s.values = where(is_unused.squeeze(-2), s.values.detach(), s.values);
  for (Tensor& side : s.sides) side = where(is_unused, side.detach(), side);
  return s;
}

/// The matrix's gradient when `moves` are the gradients of A v for each vector v, and of A* u.
Tensor paired(const TensorList& moves, const TensorList& vectors) {
  const Tensor first = moves[0].matmul(adjoint(vectors.back()));
  if (moves.size() == 1) return (first + adjoint(first)) * 0.5;
  return first + vectors[0].matmul(adjoint(moves[1]));
}

/// For each value λ and its column b, the x with (λ - A) x = b outside λ's own vector. For singular
/// values, A stands for the Hermitian matrix [0 A; A* 0], and each column has two sides.
///
/// The forward sums over all the other vectors, but x does not depend on how those were chosen. So
/// the backward refers only to A and to the column's own value and vector, and a vector that the
/// loss does not use gets a gradient of exactly zero at every order.
struct Resolvent {
  static constexpr const char* name = "resolvent";
  static constexpr Batching batching = Batching::stacked;

  static TensorList of(const Spectrum& s, const TensorList& columns) {
    if (!s.matrix.defined()) return solve(s, columns);
    return call_all(Resolvent(), InputList(s.matrix, s.values).add_all(s.sides).add_all(columns));
  }

  /// With `in_bases`, which is for square matrices, each x is left in the basis of its side's
  /// vectors.
  static TensorList solve(const Spectrum& s, const TensorList& columns, bool in_bases = false) {
    const auto combine = [&](const Tensor& vectors, const Tensor& x) {
      return in_bases ? x : vectors.matmul(x);
    };
    const Tensor gaps = s.values.unsqueeze(-2) - s.values.unsqueeze(-1);
    const Tensor has_no_gap = gaps == 0;
    const auto over_gaps = [&](const Tensor& x) {
      return x.div_(gaps).masked_fill_(has_no_gap, 0);
    };
    const auto unless_arbitrary = [](const Tensor& x, const Tensor& b, const Tensor& is_arbitrary) {
      return x.masked_fill_(is_arbitrary & ~is_zero_column(b), NAN);
    };
    const Tensor& u = s.sides[0];
    const Tensor along_u = adjoint(u).matmul(columns[0]);
    if (columns.size() == 1) {
      return unless_arbitrary(combine(u, over_gaps(along_u)), columns[0], s.is_arbitrary());
    }

    const Tensor& v = s.sides[1];
    const Tensor along_v = adjoint(v).matmul(columns[1]);
    const Tensor own = s.values.unsqueeze(-2);
    // These are shares of the sum of two values, since the difference of squares could overflow.
    const Tensor own_share = own / (own + s.values.unsqueeze(-1));
    const Tensor other_share = own_share.mT();
    Tensor left = combine(u, over_gaps(along_u * own_share + along_v * other_share));
    if (u.size(-2) > u.size(-1)) {
      left += (columns[0] - u.matmul(along_u)) / own.masked_fill(own == 0, 1);
    }
    const Tensor right = combine(v, over_gaps(along_u * other_share + along_v * own_share));
    return {unless_arbitrary(left, columns[0], s.is_arbitrary()),
            unless_arbitrary(right, columns[1], s.is_repeated())};
  }

  static TensorList forward(Inputs inputs) {
    const int64_t sides = inputs.size() / 2 - 1;
    Spectrum s{{}, inputs[1], {}};
    TensorList columns;
    for (int64_t i = 0; i < sides; ++i) {
      s.sides.push_back(inputs[2 + i]);
      columns.push_back(inputs[2 + sides + i]);
    }
    return solve(s, columns);
  }
  static void save(Saver& saver) {
    for (int64_t i = 0; i < saver.input_count(); ++i) saver.input(i);
    for (int64_t i = 0; i < saver.input_count() / 2 - 1; ++i) saver.output(i);
  }
  static TensorList backward(const Context& c) {
    const int64_t sides = c.output_count();
    Spectrum s{c.input(0), c.input(1), {}};
    TensorList columns;
    TensorList grads;
    for (int64_t i = 0; i < sides; ++i) {
      s.sides.push_back(c.input(2 + i));
      columns.push_back(c.input(2 + sides + i));
      grads.push_back(c.grad(i));
    }
    const TensorList for_columns = of(s, grads);

    // Where one factor of a product below is a column of zeros, the other may be NaN.
    const Tensor is_idle = s.is_arbitrary() & (are_zero_columns(columns) | are_zero_columns(grads));
    TensorList x;
    TensorList y;
    for (int64_t i = 0; i < sides; ++i) {
      x.push_back(c.output(i).masked_fill(is_idle, 0));
      y.push_back(for_columns[i].masked_fill(is_idle, 0));
    }
    Tensor overlap = column_products(y[0], x[0]);
    if (sides == 2) overlap = overlap + column_products(y[1], x[1]);
    TensorList result = {paired(y, x), -overlap.real().squeeze(-2)};
    for (int64_t i = 0; i < sides; ++i) {
      result.push_back(-y[i] * column_products(columns[i], s.sides[i]) -
                       x[i] * column_products(grads[i], s.sides[i]));
    }
    for (const Tensor& grad : for_columns) result.push_back(grad);
    return result;
  }
};

/// Passes the values on, with the tangent Re diag(U* dA V). The one that is derived from the
/// decomposition's backward also goes through the vectors, whose NaNs it takes up.
struct ValuesAlone {
  static constexpr const char* name = "values_alone";
  static constexpr bool internal = true;
  static constexpr Batching batching = Batching::stacked;

  static Tensor forward(const Tensor& values, const Tensor& /*a*/, const Tensor& /*u*/,
                        const Tensor& /*v*/) {
    return values.clone();
  }
  static TensorList backward(const Context& c) { return {c.grad(), Tensor(), Tensor(), Tensor()}; }
  static TensorList tangent(const TangentContext& t) {
    return column_products(t.input(2), t.of(1).matmul(t.input(3))).real().squeeze(-2);
  }
};

}  // namespace

Tensor detail::values_alone(const Tensor& a, const TensorList& parts) {
  if (parts.size() == 1 || thread_state.transforms.dual_levels == 0) return parts[0];
  return call(ValuesAlone(), parts[0], a, parts[1],
              parts.size() == 2 ? parts[1] : adjoint(parts[2]));
}

void detail::check_converged(const char* op, const Tensor& a, const kernels::Failure& failure) {
  RETAPE_CHECK(!failure, LinAlgError, "{}: {} holds an infinity or NaN, or did not converge", op,
               name_matrix(a, failure.matrix));
}

Tensor detail::rotation_of(const Tensor& vectors, const Tensor& grad) {
  const Tensor projected = adjoint(vectors).matmul(grad);
  return projected - adjoint(projected);
}

Tensor detail::column_products(const Tensor& a, const Tensor& b) {
  return (a.conj() * b).sum(-2, {.keepdim = true});
}

Tensor detail::is_zero_column(const Tensor& a) { return (a == 0).all(-2, {.keepdim = true}); }

void detail::check_phase_is_unused(const char* op, const Tensor& products, const Tensor& scale) {
  constexpr double beyond_rounding = 5e-3;
  const NoGrad off;
  const Tensor limit = (scale.abs().amax({-2, -1}, {.keepdim = true}) + 1) * beyond_rounding;
  RETAPE_CHECK(!holds_anywhere(products.imag().abs() > limit), AutogradError,
               "{}: the loss depends on the phase of a complex vector, which is arbitrary", op);
}

const Tensor& Spectrum::is_repeated() const {
  if (!known_repeated.defined()) {
    known_repeated = (values.unsqueeze(-2) == values.unsqueeze(-1)).sum(-2, {.keepdim = true}) > 1;
  }
  return known_repeated;
}

const Tensor& Spectrum::is_arbitrary() const {
  const Tensor& u = sides[0];
  if (sides.size() == 1 || (u.size(-2) == u.size(-1) && !u.is_complex())) return is_repeated();
  if (!known_arbitrary.defined()) known_arbitrary = is_repeated() | (values == 0).unsqueeze(-2);
  return known_arbitrary;
}

Tensor Spectrum::backward(const Tensor& for_values) const {
  const Tensor row = for_values.unsqueeze(-2);
  if (!matrix.defined()) return (sides[0] * row).matmul(adjoint(sides.back()));
  const Tensor is_unused = is_arbitrary() & (row == 0);
  const Spectrum s = without_history(*this, is_unused);
  Tensor direct = (s.sides[0] * row).matmul(adjoint(s.sides.back()));
  if (!is_recorded(for_values)) return direct;
  // This adds zeros. A repeated value may have no gradient only because the loss is flat there, as
  // a square is at 0. Then the next order depends on the arbitrary vectors, and must not be finite.
  TensorList columns = {where(is_unused, row, zeros_like(sides[0]))};
  if (sides.size() == 2) columns.push_back(zeros_like(sides[1]));
  return direct + paired(Resolvent::of(s, columns), s.sides);
}

Tensor Spectrum::backward(const Tensor& for_values, const TensorList& for_sides) const {
  const Tensor row = for_values.unsqueeze(-2);
  // A loss that uses a repeated value may also use its vector with a factor that happens to be
  // zero, as V diag(λ) V* does at λ = 0. So the value's gradient marks the vector as used.
  TensorList columns = for_sides;
  columns[0] = columns[0] + where(is_arbitrary() & (columns[0] == 0), row, 0);
  const Spectrum s =
      matrix.defined() ? without_history(*this, is_arbitrary() & are_zero_columns(columns)) : *this;
  const Tensor& u = s.sides[0];
  if (!matrix.defined() && sides.size() == 2 && u.size(-2) == u.size(-1) && !u.is_complex()) {
    // Both terms lie between U and V', so adding them there saves two products.
    const TensorList turns = Resolvent::solve(s, columns, true);
    const Tensor middle = turns[0] + turns[1].mT();
    detail::diagonal_of(middle).add_(for_values);
    return u.matmul(middle).matmul(sides[1].mT());
  }
  TensorList moves = Resolvent::of(s, columns);
  moves[0] = moves[0].addcmul(u, row);
  if (sides.size() == 2 && u.is_complex()) {
    // The phases of u and v can turn against each other.
    const Tensor own = s.values.unsqueeze(-2);
    const Tensor products = column_products(u, for_sides[0]);
    moves[0] = moves[0] + u * (products - products.conj()) / (2 * own.masked_fill(own == 0, 1));
  }
  return paired(moves, s.sides);
}

void detail::register_spectrum_ops() { OpFamily("linalg").add<Resolvent>(); }

}  // namespace retape
