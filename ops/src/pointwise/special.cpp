// The functions of retape::special that have no other name, and their relatives.

#include "retape/ops/special.h"

#include <cmath>

#include "families.h"
#include "pointwise/pointwise.h"
#include "pointwise/write_result.h"
#include "retape/ops/random.h"

namespace retape {
namespace {

template <class F>
Tensor derivative_of_order(const Operand& n, const Tensor& x) {
  return detail::apply<F>(x, *Operand(n->item<int64_t>()));
}

Tensor not_in_16_bits(const char* op, const Tensor& x) {
  RETAPE_CHECK(x.dtype() != float16 && x.dtype() != bfloat16, DTypeError,
               "{}: as in PyTorch it is not defined for {}; convert the tensor with to()", op,
               x.dtype());
  return x;
}

}  // namespace

// These complete the pointwise vocabulary for Tensors. Lookup by argument would not find them in
// the unnamed namespace.

static Tensor erfcx_derivative(const Operand& n, const Tensor& x) {
  return derivative_of_order<pointwise::Erfcx>(n, x);
}
static Tensor i0_derivative(const Operand& n, const Tensor& x) {
  return derivative_of_order<pointwise::I0>(n, x);
}
static Tensor i0e_derivative(const Operand& n, const Tensor& x) {
  return derivative_of_order<pointwise::I0e>(n, x);
}
static Tensor i1e_derivative(const Operand& n, const Tensor& x) {
  return derivative_of_order<pointwise::I1e>(n, x);
}

RETAPE_UNARY(sinc, Sinc)

Tensor Tensor::i0() const { return detail::apply<pointwise::I0>(*this, *Operand(0)); }

const Tensor& Tensor::i0_() const {
  return detail::apply_in_place<pointwise::I0>(*this, *Operand(0));
}

Tensor Tensor::mvlgamma(int64_t p) const {
  RETAPE_CHECK(p >= 1, ValueError, "mvlgamma: p must be at least 1, got {}", p);
  RETAPE_CHECK(dtype() != bool_ && !is_complex(), DTypeError,
               "mvlgamma: it is not defined for {}; convert the tensor with to()", dtype());
  const DType result = is_floating_point() ? dtype() : get_default_dtype();
  const DType wide = detail::widened(result);
  const Tensor terms = to(wide).unsqueeze(-1).sub(arange(p, {wide, device()}), {0.5}).lgamma();
  const auto dimension = static_cast<double>(p);
  return (terms.sum(-1) + dimension * (dimension - 1) / 4 * std::log(pointwise::pi)).to(result);
}

const Tensor& Tensor::mvlgamma_(int64_t p) const {
  detail::write_pointwise_result("mvlgamma", *this, mvlgamma(p));
  return *this;
}

Tensor special::ndtr(const Tensor& x) { return detail::apply<pointwise::Ndtr>(x); }
Tensor special::ndtri(const Tensor& x) {
  return detail::apply<pointwise::Ndtri>(not_in_16_bits("ndtri", x));
}
Tensor special::log_ndtr(const Tensor& x) {
  return detail::apply<pointwise::LogNdtr>(not_in_16_bits("log_ndtr", x));
}
Tensor special::erfcx(const Tensor& x) {
  return detail::apply<pointwise::Erfcx>(not_in_16_bits("erfcx", x), *Operand(0));
}
Tensor special::entr(const Tensor& x) { return detail::apply<pointwise::Entr>(x); }
Tensor special::i0e(const Tensor& x) { return detail::apply<pointwise::I0e>(x, *Operand(0)); }
Tensor special::i1e(const Tensor& x) { return detail::apply<pointwise::I1e>(x, *Operand(0)); }

Tensor special::i1(const Tensor& x) {
  detail::require_not_complex("i1", x.dtype());
  return detail::apply<pointwise::I0>(x, *Operand(1));
}

Tensor special::xlog1py(const Operand& a, const Operand& b) {
  return detail::apply<pointwise::Xlog1py>(*a, *b);
}

Tensor detail::slope_of_gamma_sample(const Tensor& concentration, const Tensor& sample) {
  return apply<pointwise::GammaSlope>(concentration, sample);
}

void detail::register_special_ops() {
  const OpFamily family("special");
  add_pointwise(family, pointwise::NormalTails() + pointwise::RareSpecial());
  family.add_composites({"i1", "mvlgamma"});
}

}  // namespace retape
