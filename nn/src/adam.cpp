#include "retape/optim/adam.h"

#include <algorithm>

#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "retape/kernels/network.h"
#include "retape/ops/creation.h"
#include "setting.h"

namespace retape::optim {
namespace {

constexpr int usual_parameter_count = 16;

Tensor as_reals(const Tensor& tensor) {
  return tensor.is_complex() ? tensor.view_as_real() : tensor;
}

/// The parameter as the kernel takes it: real, gapless and at least 32 bits wide. Most are so
/// already, and the others get a copy.
Tensor kernel_values(const Tensor& parameter) {
  Tensor values = as_reals(parameter);
  const DType dtype = detail::widened(values.dtype());
  if (dtype == values.dtype() && detail::is_dense(values)) return values;
  return empty_like(values, {.dtype = dtype}).copy_(values);
}

bool is_laid_out_like(const Tensor& tensor, const Tensor& values) {
  return tensor.dtype() == values.dtype() && tensor.device() == values.device() &&
         ((tensor.is_contiguous() && values.is_contiguous()) ||
          detail::same_strides(values.shape(), tensor.stride(), values.stride()));
}

Tensor laid_out_like(Tensor tensor, const Tensor& values) {
  if (is_laid_out_like(tensor, values)) return tensor;
  return detail::make_like(values, values.dtype()).copy_(tensor);
}

void check_beta(std::string_view which, double beta) {
  RETAPE_CHECK(beta >= 0 && beta < 1, ValueError, "Adam: the {} of betas must be in [0, 1), got {}",
               which, beta);
}

}  // namespace

Adam::Adam(const std::vector<Tensor>& parameters, const AdamOptions& options)
    : Optimizer("Adam", parameters, options.lr),
      options_(options),
      states_(this->parameters().size()) {
  check_beta("first", options.betas.first);
  check_beta("second", options.betas.second);
  detail::check_setting("Adam", "eps", options.eps);
  detail::check_setting("Adam", "weight_decay", options.weight_decay);
}

void Adam::State::follow(const Tensor& values) {
  // A parameter that turns from real to complex, or back, has other moments, so they start anew.
  if (!step.defined() || exp_avg.dim() != values.dim()) {
    detail::check_state_can_start("Adam");
    *this = {detail::make_like(values, values.dtype()).zero_(),
             detail::make_like(values, values.dtype()).zero_(),
             zeros({}, {.dtype = float64, .device = values.device()})};
  } else if (!is_laid_out_like(exp_avg, values)) {
    *this = {laid_out_like(exp_avg, values), laid_out_like(exp_avg_sq, values),
             step.to(values.device())};
  }
}

void Adam::update() {
  detail::SmallVector<Device, 4> devices;
  for (const Tensor& parameter : parameters()) {
    if (std::ranges::count(devices, parameter.device()) == 0) devices.push_back(parameter.device());
  }
  for (const Device device : devices) update_on(device);
}

void Adam::update_on(Device device) {
  detail::SmallVector<kernels::AdamState, usual_parameter_count> shares;
  detail::SmallVector<const Tensor*, usual_parameter_count> stepped;
  for (size_t i = 0; i < states_.size(); ++i) {
    const Tensor& parameter = parameters()[i];
    if (parameter.device() != device || parameter.numel() == 0) continue;
    const Tensor grad = parameter.grad();
    if (!grad.defined()) continue;
    Tensor values = kernel_values(parameter);
    Tensor slopes = laid_out_like(as_reals(grad), values);
    State& state = states_[i];
    state.follow(values);
    shares.push_back(
        {std::move(values), std::move(slopes), state.exp_avg, state.exp_avg_sq, state.step});
    stepped.push_back(&parameter);
  }
  if (shares.empty()) return;

  kernels::adam.on(shares[0].parameter)(shares, {.lr = lr_on(device),
                                                 .beta1 = options_.betas.first,
                                                 .beta2 = options_.betas.second,
                                                 .eps = options_.eps,
                                                 .weight_decay = options_.weight_decay});

  for (int64_t i = 0; i < shares.size(); ++i) {
    const Tensor& parameter = *stepped[i];
    const Tensor& values = shares[i].parameter;
    if (values.data_ptr() != parameter.data_ptr()) as_reals(parameter).copy_(values);
    parameter.impl().storage->note_write("Adam::step");
  }
}

}  // namespace retape::optim
