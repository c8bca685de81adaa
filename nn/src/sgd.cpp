#include "retape/optim/sgd.h"

#include "setting.h"

namespace retape::optim {
namespace {

/// Folds a gradient into the momentum buffer, and returns the direction to descend in.
Tensor with_momentum(const Tensor& grad, Tensor& buffer, const SGDOptions& options) {
  if (buffer.defined()) {
    buffer = buffer.to(grad.device(), grad.dtype());
    buffer.mul_(options.momentum).add_(grad, {.alpha = 1 - options.dampening});
  } else {
    detail::check_state_can_start("SGD");
    buffer = grad.clone();
  }
  return options.nesterov ? grad.add(buffer, {.alpha = options.momentum}) : buffer;
}

}  // namespace

SGD::SGD(const std::vector<Tensor>& parameters, const SGDOptions& options)
    : Optimizer("SGD", parameters, options.lr),
      options_(options),
      momentum_buffers_(this->parameters().size()) {
  detail::check_setting("SGD", "momentum", options.momentum);
  detail::check_setting("SGD", "dampening", options.dampening);
  detail::check_setting("SGD", "weight_decay", options.weight_decay);
  RETAPE_CHECK(!options.nesterov || (options.momentum > 0 && options.dampening == 0), ValueError,
               "SGD: nesterov needs momentum and no dampening, got {} and {}", options.momentum,
               options.dampening);
}

void SGD::update() {
  for (size_t i = 0; i < parameters().size(); ++i) {
    const Tensor& parameter = parameters()[i];
    Tensor grad = parameter.grad();
    if (!grad.defined()) continue;
    if (options_.weight_decay != 0) grad = grad.add(parameter, {.alpha = options_.weight_decay});
    if (options_.momentum != 0) grad = with_momentum(grad, momentum_buffers_[i], options_);
    if (parameter.device().is_cpu()) {
      parameter.add_(grad, {.alpha = -lr()});
    } else {
      // A recorded graph would freeze a plain number.
      parameter.addcmul_(grad, lr_on(parameter.device()), {.value = -1});
    }
  }
}

}  // namespace retape::optim
