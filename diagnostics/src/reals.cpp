#include "reals.h"

namespace retape::detail {
namespace {

int64_t parts_of(const Tensor& tensor) { return tensor.is_complex() ? 2 : 1; }

DType widest_like(const Tensor& tensor) { return tensor.is_complex() ? complex128 : float64; }

}  // namespace

int64_t real_count(const Tensor& tensor) {
  return has_derivatives(tensor) ? tensor.numel() * parts_of(tensor) : 0;
}

std::vector<double> to_reals(const Tensor& tensor) {
  if (!has_derivatives(tensor)) return {};
  const Tensor values = tensor.detach().to(Device(), widest_like(tensor)).contiguous();
  const auto* first = static_cast<const double*>(values.data_ptr());
  return {first, first + real_count(values)};
}

Tensor from_reals(const std::vector<double>& reals, const Tensor& like) {
  return empty(like.shape(), like.options())
      .copy_(from_blob(reals.data(), like.shape(), widest_like(like)));
}

GradcheckElement locate_real(const Tensor& tensor, int64_t position) {
  using Part = GradcheckElement::Part;
  GradcheckElement element{.index = tensor.shape()};
  if (tensor.is_complex()) element.part = position % 2 == 0 ? Part::real : Part::imag;
  int64_t rest = position / parts_of(tensor);
  for (int64_t d = tensor.dim() - 1; d >= 0; --d) {
    element.index[d] = rest % tensor.size(d);
    rest /= tensor.size(d);
  }
  return element;
}

}  // namespace retape::detail
