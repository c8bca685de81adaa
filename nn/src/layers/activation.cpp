#include "retape/nn/activation.h"

#include "parameter.h"
#include "repr.h"
#include "retape/nn/init.h"

std::string retape::detail::SoftmaxLayer::extra_repr() const {
  return dim ? fmt::format("dim={}", *dim) : "dim=None";
}

namespace retape::nn {
namespace {

using detail::repr;

std::string mention(bool inplace) { return detail::shown_if(inplace, "inplace", "True"); }

}  // namespace

std::string LeakyReLU::extra_repr() const {
  return "negative_slope=" + repr(negative_slope) + mention(inplace);
}
Tensor LeakyReLU::forward(const Tensor& input) const {
  return (inplace ? leaky_relu_ : leaky_relu)(input, {negative_slope});
}

std::string ELU::extra_repr() const { return "alpha=" + repr(alpha) + mention(inplace); }
Tensor ELU::forward(const Tensor& input) const { return (inplace ? elu_ : elu)(input, {alpha}); }

std::string CELU::extra_repr() const { return "alpha=" + repr(alpha) + mention(inplace); }
Tensor CELU::forward(const Tensor& input) const { return (inplace ? celu_ : celu)(input, {alpha}); }

std::string Threshold::extra_repr() const {
  return fmt::format("threshold={}, value={}{}", repr(threshold), repr(value), mention(inplace));
}
Tensor Threshold::forward(const Tensor& input) const {
  return (inplace ? threshold_ : retape::threshold)(input, threshold, value);
}

std::string Softshrink::extra_repr() const { return repr(lambd); }
Tensor Softshrink::forward(const Tensor& input) const { return softshrink(input, *this); }

Tensor Softsign::forward(const Tensor& input) const { return softsign(input); }

std::string Hardtanh::extra_repr() const {
  return fmt::format("min_val={}, max_val={}{}", repr(min_val), repr(max_val), mention(inplace));
}
Tensor Hardtanh::forward(const Tensor& input) const {
  return (inplace ? hardtanh_ : hardtanh)(input, {min_val, max_val});
}

std::string GELU::extra_repr() const {
  return approximate == GeluApproximation::tanh ? "approximate='tanh'" : "approximate='none'";
}
Tensor GELU::forward(const Tensor& input) const { return gelu(input, *this); }

std::string Softplus::extra_repr() const {
  return fmt::format("beta={}, threshold={}", repr(beta), repr(threshold));
}
Tensor Softplus::forward(const Tensor& input) const { return softplus(input, *this); }

Tensor Sigmoid::forward(const Tensor& input) const { return input.sigmoid(); }

Tensor Tanh::forward(const Tensor& input) const { return input.tanh(); }

Tensor LogSigmoid::forward(const Tensor& input) const { return logsigmoid(input); }

Tensor Softmax::forward(const Tensor& input) const {
  return input.softmax(detail::softmax_dim("Softmax", input, dim));
}

Tensor LogSoftmax::forward(const Tensor& input) const {
  return input.log_softmax(detail::softmax_dim("LogSoftmax", input, dim));
}

Tensor Softmin::forward(const Tensor& input) const {
  return softmin(input, detail::softmax_dim("Softmin", input, dim));
}

std::string GLU::extra_repr() const { return fmt::format("dim={}", dim); }
Tensor GLU::forward(const Tensor& input) const { return glu(input, dim); }

PReLU::PReLU(int64_t num_parameters, const PReLUOptions& options)
    : weight(detail::make_parameter("PReLU", num_parameters, {options.dtype, options.device})),
      init(options.init) {
  reset_parameters();
}
void PReLU::members(Visitor& visitor) { visitor("weight", weight); }
std::string PReLU::extra_repr() const { return fmt::format("num_parameters={}", weight.numel()); }
Tensor PReLU::forward(const Tensor& input) const { return prelu(input, weight); }
void PReLU::reset_parameters() { nn::init::constant_(weight, init); }

}  // namespace retape::nn
