// Running sums and products, and prod, whose gradient is made of them. No gradient here divides,
// so zeros need no special case at any order.

#include "reduction/scan.h"

#include "families.h"
#include "reduction/fold.h"
#include "retape/core/make.h"
#include "retape/kernels/reduction.h"
#include "retape/ops/attributes.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using detail::blocks_of;
using detail::LinearRecurrence;
using detail::scan_batch;
using detail::ScanDirection;

/// Products are taken in double precision, since that of some factors may be far out of the range
/// of a narrower dtype although that of all is not.
DType product_dtype(DType dtype) {
  return is_inexact(dtype) ? promote_types(dtype, float64) : dtype;
}

Tensor as_factors(const Tensor& x) { return x.to(product_dtype(x.dtype())); }

bool can_fuse_products(const Context& c) {
  return !c.recording() && is_floating_point(c.dtype(0)) && c.input(0).numel() > 0;
}

/// The gradient of the running products along `dim`, or of the whole products.
Tensor fused_product_grad(const Context& c, int64_t dim) {
  const Tensor x = detail::widen(c.input(0)).contiguous();
  const Shape blocks = blocks_of(x, dim);
  Tensor result = detail::make_empty(x.shape(), x.dtype(), x.device());
  kernels::cumprod_backward.on(x)(
      result.view(blocks), c.grad().to(x.dtype()).contiguous().view({blocks[0], -1, blocks[2]}),
      x.view(blocks));
  return result;
}

struct Cumsum {
  static constexpr const char* name = "cumsum";
  static constexpr AutocastRule autocast = AutocastRule::float32_off_cpu;
  static constexpr bool linear = true;
  ScanDirection direction;

  Tensor forward(const Tensor& x) const { return direction.scan({}, x); }
  void update(const Tensor& x) const { x.copy_(forward(x)); }
  TensorList backward(const Context& c) const {
    return call(Cumsum{direction.opposite()}, c.grad());
  }
  TensorList batch(const BatchContext& b) const { return scan_batch(*this, b); }
  void attributes(AttributeVisitor& a) const {
    a("dim", direction.dim);
    a("reverse", direction.reverse);
  }
};

struct Cumprod {
  static constexpr const char* name = "cumprod";
  static constexpr AutocastRule autocast = AutocastRule::float32_off_cpu;
  ScanDirection direction;

  /// The product of the elements before each one.
  static Tensor before(ScanDirection direction, const Tensor& x) {
    return direction.previous(call(Cumprod{direction}, x), 1);
  }

  Tensor forward(const Tensor& x) const { return direction.scan(x, {}); }
  void update(const Tensor& x) const { x.copy_(forward(x)); }
  static void save(Saver& saver) { saver.input(0); }
  TensorList backward(const Context& c) const {
    if (can_fuse_products(c) && !direction.reverse) return fused_product_grad(c, direction.dim);
    const Tensor x = as_factors(c.input(0));
    return LinearRecurrence::total_grad(direction, x, as_factors(c.grad())) *
           before(direction, x).conj();
  }
  TensorList batch(const BatchContext& b) const { return scan_batch(*this, b); }
};

struct Prod {
  static constexpr const char* name = "prod";
  static constexpr AutocastRule autocast = AutocastRule::float32;
  detail::OverDims over;
  std::optional<DType> dtype;

  Tensor forward(const Tensor& x) const {
    const detail::Reduced reduced = over.in(name, x.shape());
    const DType wanted = dtype.value_or(detail::accumulated_dtype(x));
    const Tensor result = reduced.fold<pointwise::Mul>(x, product_dtype(wanted));
    if (reduced.count() == 0) result.fill_(1);
    return result.to(wanted);
  }
  static void save(Saver& saver) { saver.input(0); }
  // Each element's gradient has the product of all the others, built up a dim at a time.
  TensorList backward(const Context& c) const {
    const detail::Reduced reduced = over.in(name, c.shape(0));
    Dims dims;
    for (int64_t d = 0; d < c.input(0).dim(); ++d) {
      if (reduced.contains(d)) dims.push_back(d);
    }
    // One running product through several dims could leave the range where these do not.
    if (can_fuse_products(c) && dims.size() == 1) return fused_product_grad(c, dims[0]);
    Tensor rest = as_factors(c.input(0)).conj();
    Tensor grad = as_factors(reduced.unreduced(c.grad()));
    for (const int64_t d : dims) {
      grad = grad * (Cumprod::before({d, false}, rest) * Cumprod::before({d, true}, rest));
      rest = rest.prod(d, {.keepdim = true});
    }
    return grad;
  }
  TensorList batch(const BatchContext& b) const { return detail::reduce_batch(*this, b); }
  void attributes(AttributeVisitor& a) const { over.attributes(a); }
};

template <class Op>
Op scan_of(const Tensor& x, int64_t dim, DType dtype) {
  RETAPE_CHECK(dtype != bool_ || x.dim() == 0 || x.numel() == 0, DTypeError,
               "{}: the result cannot be bool", Op::name);
  return {{detail::wrap_dim(Op::name, dim, x.dim())}};
}

template <class Op>
Tensor scanned(const Tensor& x, int64_t dim, const DTypeOptions& options) {
  const DType dtype = options.dtype.value_or(detail::accumulated_dtype(x));
  return call(scan_of<Op>(x, dim, dtype), x.to(dtype));
}

template <class Op>
void scan_in_place(const Tensor& x, int64_t dim, const DTypeOptions& options) {
  RETAPE_CHECK(options.dtype.value_or(x.dtype()) == x.dtype(), DTypeError,
               "{}_: the tensor is {}, so the result cannot be {}", Op::name, x.dtype(),
               *options.dtype);
  call_in_place(scan_of<Op>(x, dim, x.dtype()), x);
}

}  // namespace

Shape detail::blocks_of(const Tensor& x, int64_t dim) {
  Shape blocks = {1, 1, 1};
  for (int64_t d = 0; d < x.dim(); ++d) blocks[int{d >= dim} + int{d > dim}] *= x.size(d);
  return blocks;
}

Tensor ScanDirection::scan(const Tensor& factors, const Tensor& terms) const {
  const Tensor& x = terms.defined() ? terms : factors;
  const Shape blocks = blocks_of(x, dim);
  const DType wide = is_inexact(x.dtype()) ? widened(x.dtype()) : int64;
  const auto in_blocks = [&](const Tensor& operand) {
    return operand.defined() ? operand.contiguous().to(wide).view(blocks) : operand;
  };
  const Tensor result = make_empty(x.shape(), wide, x.device());
  if (x.numel() > 0) {
    kernels::scan.on(x)(result.view(blocks), in_blocks(factors), in_blocks(terms), reverse);
  }
  return result.to(x.dtype());
}

Tensor ScanDirection::previous(const Tensor& x, double first) const {
  if (x.dim() == 0 || x.size(dim) == 0) return full_like(x, first);
  const Tensor edge = full_like(x.narrow(dim, 0, 1), first);
  return reverse ? cat({x.slice(dim, 1), edge}, dim) : cat({edge, x.slice(dim, 0, -1)}, dim);
}

Tensor LinearRecurrence::total_grad(ScanDirection direction, const Tensor& factors,
                                    const Tensor& grad) {
  const ScanDirection back = direction.opposite();
  return call(LinearRecurrence{back}, back.previous(factors.conj(), 0), grad);
}

TensorList LinearRecurrence::backward(const Context& c) const {
  const Tensor total = total_grad(direction, c.input(0), c.grad());
  return {c.wants(0) ? total * direction.previous(c.output().conj(), 0) : Tensor(), total};
}

Tensor Tensor::cumsum(int64_t dim, const DTypeOptions& options) const {
  return scanned<Cumsum>(*this, dim, options);
}

const Tensor& Tensor::cumsum_(int64_t dim, const DTypeOptions& options) const {
  scan_in_place<Cumsum>(*this, dim, options);
  return *this;
}

Tensor Tensor::cumprod(int64_t dim, const DTypeOptions& options) const {
  return scanned<Cumprod>(*this, dim, options);
}

const Tensor& Tensor::cumprod_(int64_t dim, const DTypeOptions& options) const {
  scan_in_place<Cumprod>(*this, dim, options);
  return *this;
}

Tensor Tensor::prod(const Dims& dims, const ReduceOptions& options) const {
  const Prod op{{dims, options.keepdim}, options.dtype};
  return options.dtype ? call(op, to(*options.dtype)) : call(op, *this);
}

void detail::register_scan_ops() {
  OpFamily("reduction").add<Prod, Cumsum, Cumprod, LinearRecurrence>();
}

}  // namespace retape
