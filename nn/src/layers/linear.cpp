#include "retape/nn/linear.h"

#include "parameter.h"
#include "repr.h"
#include "retape/core/layout.h"
#include "retape/nn/detail/forms.h"
#include "retape/ops/network.h"

namespace retape {

void detail::reset_dense(const Tensor& weight, const Tensor& bias) {
  RETAPE_CHECK(weight.dim() >= 2, ShapeError,
               "reset_parameters: expected a weight of at least 2 dims, got shape {}",
               weight.shape());
  const int64_t fan_in = checked_numel("reset_parameters", weight.shape().sublist(1, weight.dim()));
  reset_uniform(weight, fan_in);
  reset_uniform(bias, fan_in);
}

void detail::reset_bilinear(const Tensor& weight, const Tensor& bias) {
  reset_uniform(weight, weight.size(1));
  reset_uniform(bias, weight.size(1));
}

namespace nn {

Linear::Linear(int64_t in_features, int64_t out_features, const LinearOptions& options) {
  const TensorOptions type{.dtype = options.dtype, .device = options.device};
  weight = detail::make_parameter("Linear", {out_features, in_features}, type);
  if (options.bias) bias = detail::make_parameter("Linear", out_features, type);
  reset_parameters();
}

void Linear::members(Visitor& visitor) {
  visitor("weight", weight);
  visitor("bias", bias);
}

std::string Linear::extra_repr() const {
  return fmt::format("in_features={}, out_features={}, bias={}", in_features(), out_features(),
                     detail::repr(bias.defined()));
}

Tensor Linear::forward(const Tensor& input) const { return linear(input, weight, bias); }

void Linear::reset_parameters() { detail::reset_dense(weight, bias); }

Bilinear::Bilinear(int64_t in1_features, int64_t in2_features, int64_t out_features,
                   const LinearOptions& options) {
  const TensorOptions type{.dtype = options.dtype, .device = options.device};
  weight = detail::make_parameter("Bilinear", {out_features, in1_features, in2_features}, type);
  if (options.bias) bias = detail::make_parameter("Bilinear", out_features, type);
  reset_parameters();
}

void Bilinear::members(Visitor& visitor) {
  visitor("weight", weight);
  visitor("bias", bias);
}

std::string Bilinear::extra_repr() const {
  return fmt::format("in1_features={}, in2_features={}, out_features={}, bias={}", weight.size(1),
                     weight.size(2), weight.size(0), detail::repr(bias.defined()));
}

Tensor Bilinear::forward(const Tensor& input1, const Tensor& input2) const {
  return bilinear(input1, input2, weight, bias);
}

Tensor Bilinear::operator()(const Tensor& input1, const Tensor& input2) const {
  detail::check_callable(*this);
  return forward(input1, input2);
}

void Bilinear::reset_parameters() { detail::reset_bilinear(weight, bias); }

}  // namespace nn
}  // namespace retape
