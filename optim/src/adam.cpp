#include "retape/optim/adam.h"

#include "checks.h"
#include "fused.h"

namespace retape::optim {
namespace {

using detail::flag_setting;

detail::StepConfig adam_config(const ParamGroup& group) {
  const bool amsgrad = group.get("amsgrad") != 0;
  return {.rule = {.method = update::Method::adam,
                   .maximize = group.get("maximize") != 0,
                   .decoupled_weight_decay = group.get("decoupled_weight_decay") != 0,
                   .amsgrad = amsgrad,
                   .weight_decay = group.get("weight_decay"),
                   .square_decay = group.get("betas.1"),
                   .eps = group.get("eps")},
          .momentum = "betas.0",
          .buffers = {"exp_avg_sq", "exp_avg", amsgrad ? "max_exp_avg_sq" : ""}};
}

}  // namespace

Adam::Adam(const std::vector<Tensor>& parameters, const AdamOptions& options)
    : Adam("Adam", parameters, options) {}

Adam::Adam(std::string name, const std::vector<Tensor>& parameters, const AdamOptions& options)
    : Optimizer(std::move(name), parameters,
                {{"lr", options.lr},
                 {"betas.0", options.betas.first, Setting::below_one},
                 {"betas.1", options.betas.second, Setting::below_one},
                 {"eps", options.eps, Setting::non_negative},
                 {"weight_decay", options.weight_decay, Setting::non_negative},
                 flag_setting("amsgrad", options.amsgrad),
                 flag_setting("maximize", options.maximize),
                 flag_setting("decoupled_weight_decay", options.decoupled_weight_decay)}) {}

void Adam::update() { detail::fused_update(*this, adam_config); }

void Adam::check_state(const ParamGroup& group) const {
  detail::check_fused_state(*this, group, adam_config(group));
}

AdamW::AdamW(const std::vector<Tensor>& parameters, const AdamWOptions& options)
    : Adam("AdamW", parameters,
           {.lr = options.lr,
            .betas = options.betas,
            .eps = options.eps,
            .weight_decay = options.weight_decay,
            .amsgrad = options.amsgrad,
            .maximize = options.maximize,
            .decoupled_weight_decay = true}) {}

}  // namespace retape::optim
