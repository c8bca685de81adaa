#include "indexing/put_reduced.h"

#include "reduction/fold.h"
#include "retape/tensor.h"

namespace retape::detail {
namespace {

/// How many values arrive at each position of `base`. The result has size 1 along the dims in which
/// the index does not change, such as the features of a graph's nodes.
Tensor arrivals_at(const Selection& selection, const Tensor& base, Tensor index) {
  Shape shape = base.shape();
  for (int64_t d = 0; d < base.dim(); ++d) {
    if (selection.follows[d] == Selection::by_index) continue;
    const int64_t own = d - (base.dim() - index.dim());
    if (!selection.crops) {
      if (own < 0 || index.size(own) == 1) shape[d] = 1;
    } else if (index.stride(d) == 0 && index.size(d) == shape[d]) {
      shape[d] = 1;
      index = index.slice(d, 0, 1);
    }
  }
  const Tensor counts = zeros(shape, {.dtype = int64, .device = base.device()});
  return put_(selection, counts, InputList(index), counts.new_ones({}), true);
}

Tensor divisors_of_mean(const PutReduced& op, const Tensor& base, const Tensor& index) {
  const Tensor counts = arrivals_at(op.selection, base, index);
  return (op.include_self ? counts + 1 : counts.clamp_min(1)).to(base.dtype());
}

/// The product of the values that arrive at each position of `base`, which is 1 where none does.
Tensor products_at(const Selection& selection, const Tensor& base, const Tensor& values,
                   const Tensor& index) {
  const Tensor products = ones(base.shape(), values.options());
  return call_in_place(PutReduced{selection, Reduce::prod, true}, products, values, index);
}

/// For each value, the product of the others that arrive with it. Zeros are counted, and the rest
/// divided out, so the result has no right derivative at a zero.
Tensor cofactors_by_division(const Selection& selection, const Tensor& base, const Tensor& values,
                             const Tensor& index) {
  const Tensor is_zero = values == 0;
  const Tensor factors = where(is_zero, 1, values);
  const Tensor own = is_zero.to(int32);
  const Tensor counts = own.new_zeros(base.shape());
  put_(selection, counts, InputList(index), own, true);
  const Tensor products = products_at(selection, base, factors, index);
  return where(take(selection, counts, InputList(index)) > own, 0,
               take(selection, products, InputList(index)) / factors);
}

/// The product of the earlier factors that have the same key, where equal keys are neighbours. Each
/// round doubles the stretch that the products cover.
Tensor earlier_in_run(const Tensor& factors, const Tensor& keys, int64_t dim) {
  const auto shifted = [&](const Tensor& x, int64_t by) {
    const Tensor is_in_run = keys.slice(dim, by) == keys.slice(dim, 0, -by);
    return ones_like(x).slice_scatter(where(is_in_run, x.slice(dim, 0, -by), 1), dim, by);
  };
  Tensor products = shifted(factors, 1);
  for (int64_t by = 1; by < keys.size(dim) - 1; by *= 2)
    products = products * shifted(products, by);
  return products;
}

/// The same cofactors from products alone, which is slower, but right to every order.
Tensor cofactors_by_sorting(const Selection& selection, const Tensor& base, const Tensor& values,
                            const Tensor& index) {
  const int64_t dim = selection.indexed[0];
  const Shape shape = selection.shape_for(base, InputList(index));
  const auto [keys, order] = index.expand(shape).sort(dim);
  const Tensor sorted = values.expand(shape).gather(dim, order);
  const Tensor later = earlier_in_run(sorted.flip(dim), keys.flip(dim), dim).flip(dim);
  return zeros_like(sorted).scatter_(dim, order, earlier_in_run(sorted, keys, dim) * later);
}

/// The base's gradient where the values replace it.
Tensor cleared_at(const Selection& selection, const Tensor& grad, const Tensor& index) {
  return put_(selection, grad.clone(), InputList(index), grad.new_zeros({}), false);
}

TensorList sum_gradients(const PutReduced& op, const Context& c) {
  const Tensor& index = c.input(2);
  Tensor grad = c.grad();
  if (op.reduce == Reduce::mean) grad = grad / divisors_of_mean(op, widen(grad), index);
  TensorList grads = {Tensor(), Tensor(), Tensor()};
  if (c.wants(0)) grads[0] = op.include_self ? grad : cleared_at(op.selection, grad, index);
  if (c.wants(1)) grads[1] = take(op.selection, grad, InputList(index));
  return grads;
}

// In double precision, since the product of all may be out of the range of a narrower dtype where
// that of the others is not.
TensorList product_gradients(const PutReduced& op, const Context& c) {
  const Tensor& index = c.input(2);
  const Tensor& grad = c.grad();
  const Tensor values = c.input(1).to(promote_types(grad.dtype(), float64)).conj();
  TensorList grads = {Tensor(), Tensor(), Tensor()};
  if (c.wants(0)) {
    grads[0] = op.include_self ? grad * products_at(op.selection, grad, values, index)
                               : cleared_at(op.selection, grad, index);
  }
  if (c.wants(1)) {
    const auto cofactors = c.recording() ? cofactors_by_sorting : cofactors_by_division;
    const Tensor outer = op.include_self ? grad.to(values.dtype()) * c.input(0).conj() : grad;
    grads[1] =
        take(op.selection, outer, InputList(index)) * cofactors(op.selection, grad, values, index);
  }
  return grads;
}

// Those that equal the result share its gradient. None equals a NaN, so they all get NaN, as in
// amax.
TensorList extreme_gradients(const PutReduced& op, const Context& c) {
  const InputList index(c.input(2));
  const Tensor& result = c.output();
  const DType dtype = widened(result.dtype());
  const Tensor ties = (c.input(1) == take(op.selection, result, index)).to(dtype);
  const Tensor is_kept = arrivals_at(op.selection, result, c.input(2)) == 0;
  const Tensor own = (op.include_self ? is_kept | (c.input(0) == result) : is_kept).to(dtype);
  const Tensor counts = own.expand(result.shape()).clone(MemoryFormat::contiguous);
  const Tensor share = c.grad() / put_(op.selection, counts, index, ties, true);
  return {c.wants(0) ? share * own : Tensor(),
          c.wants(1) ? take(op.selection, share, index) * ties : Tensor(), Tensor()};
}

}  // namespace

void PutReduced::update(const Tensor& base, const Tensor& values, const Tensor& index) const {
  using kernels::Combine;
  const auto combine = [&](const Tensor& into, const Tensor& from, Combine how, int neutral) {
    combine_into(selection, into, InputList(index), from, how,
                 include_self ? Tensor() : into.new_full({}, neutral));
  };
  if (reduce == Reduce::sum) return combine(base, values, Combine::add, 0);
  if (reduce == Reduce::prod) return combine(base, values, Combine::multiply, 1);
  if (reduce == Reduce::mean) {
    RETAPE_CHECK(base.dtype() != bool_, DTypeError, "{}: a mean is not defined for bool",
                 selection.op);
    const bool is_whole = !is_inexact(base.dtype());
    const Tensor sums = base.to(is_whole ? int64 : widened(base.dtype()));
    const Tensor divisors = divisors_of_mean(*this, sums, index);
    combine(sums, values.to(sums.dtype()), Combine::add, 0);
    sums.div_(divisors, {is_whole ? RoundingMode::floor : RoundingMode::none});
    if (sums.dtype() != base.dtype()) base.copy_(sums);
    return;
  }
  RETAPE_CHECK(!base.is_complex(), DTypeError, "{}: complex numbers have no order", selection.op);
  // Any of a position's values will do as the extreme to start from.
  combine_into(selection, base, InputList(index), values,
               reduce == Reduce::amax ? Combine::maximum : Combine::minimum,
               include_self ? Tensor() : values);
}

void PutReduced::save(Saver& saver) const {
  saver.input(2);
  if (linear()) return;
  saver.input(1);
  if (include_self) saver.input(0);
  if (reduce != Reduce::prod) saver.output();
}

TensorList PutReduced::backward(const Context& c) const {
  if (linear()) return sum_gradients(*this, c);
  return reduce == Reduce::prod ? product_gradients(*this, c) : extreme_gradients(*this, c);
}

TensorList PutReduced::batch(const BatchContext& b) const {
  const Tensor values = b.aligned(1, selection.follows.size());
  const TensorList indices = indices_from(selection, b, 2);
  return call_for(b, PutReduced{in_each_sample(selection, true), reduce, include_self},
                  InputList(b.input(0), values, indices[0]));
}

}  // namespace retape::detail
