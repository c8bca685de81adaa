#include "retape/nn/detail/derived_weight.h"

#include <utility>

#include "retape/ops/autocast.h"
#include "retape/ops/normalization.h"
#include "retape/ops/recomputation.h"

namespace retape::detail {
namespace {

int64_t dim_of_weight(std::string_view caller, const Tensor& weight, int64_t dim) {
  RETAPE_CHECK(dim >= -weight.dim() && dim < weight.dim(), IndexError,
               "{}: dim {} is out of range for a weight of shape {}", caller, dim, weight.shape());
  return dim < 0 ? dim + weight.dim() : dim;
}

Tensor weight_as_matrix(const Tensor& weight, int64_t dim) {
  const Tensor rows = weight.movedim(dim_of_weight("spectral_norm", weight, dim), 0);
  return rows.dim() == 1 ? rows.unsqueeze(1) : rows.flatten(1);
}

Tensor unit_vector(const Tensor& vector, double eps) { return normalize(vector, 2, 0, {eps}); }

}  // namespace

Tensor take_weight(std::string_view caller, const nn::Module& layer, Tensor& weight) {
  RETAPE_CHECK(weight.defined(), ValueError, "{}: this {} has no weight, or is normalised already",
               caller, type_name(layer));
  RETAPE_CHECK(layer.children().empty(), ValueError,
               "{}: this {} has layers of its own; normalise one of those", caller,
               type_name(layer));
  return std::exchange(weight, Tensor());
}

Tensor weight_lengths(const Tensor& weight, int64_t dim) {
  if (dim == -1) return weight.norm();
  const int64_t kept = dim_of_weight("weight_norm", weight, dim);
  Dims others;
  for (int64_t d = 0; d < weight.dim(); ++d) {
    if (d != kept) others.push_back(d);
  }
  return others.empty() ? weight.abs() : weight.norm(2, others, {.keepdim = true});
}

Tensor weight_of_lengths(const Tensor& directions, const Tensor& lengths, int64_t dim) {
  // Autocast would widen the norm, and with it a 16-bit weight.
  const Autocast as_given(directions.device(), {.enabled = false});
  return directions.mul(lengths.div(weight_lengths(directions, dim)));
}

SingularVectors draw_singular_vectors(const Tensor& weight, const PowerIteration& settings) {
  RETAPE_CHECK(
      settings.steps > 0 && settings.eps >= 0, ValueError,
      "spectral_norm: n_power_iterations must be positive and eps at least 0, got {} and {}",
      settings.steps, settings.eps);
  const Autocast as_given(weight.device(), {.enabled = false});
  const Tensor matrix = weight_as_matrix(weight.detach(), settings.dim);
  const auto draw = [&](int64_t size) {
    return unit_vector(matrix.new_empty(size).normal_(), settings.eps);
  };
  return {draw(matrix.size(0)), draw(matrix.size(1))};
}

void iterate_power(const Tensor& weight, const SingularVectors& vectors,
                   const PowerIteration& settings) {
  // Activation checkpointing runs a forward twice, which is still one call.
  if (is_recomputing()) return;
  const Autocast as_given(weight.device(), {.enabled = false});
  const Tensor matrix = weight_as_matrix(weight.detach(), settings.dim);
  const Tensor adjoint = matrix.conj().t();
  const Tensor u = vectors.u.detach();
  const Tensor v = vectors.v.detach();
  for (int64_t step = 0; step < settings.steps; ++step) {
    if (!settings.u_first) v.copy_(unit_vector(adjoint.mv(u), settings.eps));
    u.copy_(unit_vector(matrix.mv(v), settings.eps));
    if (settings.u_first) v.copy_(unit_vector(adjoint.mv(u), settings.eps));
  }
}

Tensor over_singular_value(const Tensor& weight, const SingularVectors& vectors, int64_t dim) {
  const Autocast as_given(weight.device(), {.enabled = false});
  // The backward gets copies, since a second call before it, as a GAN makes, changes the vectors.
  const Tensor image = weight_as_matrix(weight, dim).mv(as_in_first_run(vectors.v.clone()));
  return weight.div(as_in_first_run(vectors.u.conj().clone()).dot(image));
}

}  // namespace retape::detail
