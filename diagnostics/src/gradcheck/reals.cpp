#include "gradcheck/reals.h"

#include <cmath>
#include <numeric>

namespace retape::detail {
namespace {

int64_t parts_of(const Tensor& tensor) { return tensor.is_complex() ? 2 : 1; }

DType widest_like(const Tensor& tensor) { return tensor.is_complex() ? complex128 : float64; }

}  // namespace

int64_t real_count(const Tensor& tensor) {
  return has_derivatives(tensor) ? tensor.numel() * parts_of(tensor) : 0;
}

Reals to_reals(const Tensor& tensor) {
  if (!has_derivatives(tensor)) return {};
  const Tensor values = tensor.detach().to(Device(), widest_like(tensor)).contiguous();
  const auto* first = static_cast<const double*>(values.data_ptr());
  return {first, first + real_count(values)};
}

Reals to_reals(const Tensors& tensors) {
  Reals all;
  for (const Tensor& tensor : tensors) {
    const Reals part = to_reals(tensor);
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

void write_reals(std::span<const double> reals, const Tensor& into) {
  into.detach().copy_(from_blob(reals.data(), into.shape(), widest_like(into)));
}

Tensor from_reals(std::span<const double> reals, const Tensor& like) {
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

Reals random_weights(int64_t count, Generator& generator) {
  Reals weights = to_reals(rand(count, {&generator, float64, Device()}));
  for (double& weight : weights) weight = weight < 0.5 ? 2 * weight - 1.5 : 2 * weight - 0.5;
  return weights;
}

double dot(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

double largest_magnitude(const Reals& reals) {
  double largest = 0;
  for (const double real : reals) {
    if (std::isfinite(real)) largest = std::max(largest, std::abs(real));
  }
  return largest;
}

int64_t worst_difference(const Reals& a, const Reals& b, double atol, double rtol) {
  int64_t worst = -1;
  double widest = 0;
  for (int64_t i = 0; i < std::ssize(a); ++i) {
    if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
    const double gap = std::abs(a[i] - b[i]);
    if (!std::isfinite(gap)) return i;
    if (gap > atol + rtol * std::abs(b[i]) && gap > widest) {
      worst = i;
      widest = gap;
    }
  }
  return worst;
}

}  // namespace retape::detail
