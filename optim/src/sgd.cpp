#include "retape/optim/sgd.h"

#include "checks.h"
#include "fused.h"

namespace retape::optim {
namespace {

using detail::flag_setting;

detail::StepConfig sgd_config(const ParamGroup& group) {
  const bool has_momentum = group.is_on("momentum");
  return {.rule = {.method = update::Method::sgd,
                   .maximize = group.get("maximize") != 0,
                   .has_momentum = has_momentum,
                   .nesterov = group.get("nesterov") != 0,
                   .weight_decay = group.get("weight_decay"),
                   .dampening = group.get("dampening")},
          .momentum = "momentum",
          .buffers = {has_momentum ? "momentum_buffer" : ""}};
}

}  // namespace

SGD::SGD(const std::vector<Tensor>& parameters, const SGDOptions& options)
    : Optimizer("SGD", parameters,
                {{"lr", options.lr},
                 {"momentum", options.momentum, Setting::non_negative},
                 {"dampening", options.dampening, Setting::non_negative},
                 {"weight_decay", options.weight_decay, Setting::non_negative},
                 flag_setting("nesterov", options.nesterov),
                 flag_setting("maximize", options.maximize)}) {
  RETAPE_CHECK(!options.nesterov || (options.momentum > 0 && options.dampening == 0), ValueError,
               "SGD: nesterov needs momentum and no dampening, got {} and {}", options.momentum,
               options.dampening);
}

void SGD::update() { detail::fused_update(*this, sgd_config); }

void SGD::check_state(const ParamGroup& group) const {
  detail::check_fused_state(*this, group, sgd_config(group));
}

}  // namespace retape::optim
