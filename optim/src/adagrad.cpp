#include "retape/optim/adagrad.h"

#include "checks.h"
#include "fused.h"

namespace retape::optim {
namespace {

using detail::flag_setting;

detail::StepConfig adagrad_config(const ParamGroup& group) {
  return {.rule = {.method = update::Method::adagrad,
                   .maximize = group.get("maximize") != 0,
                   .weight_decay = group.get("weight_decay"),
                   .lr_decay = group.get("lr_decay"),
                   .eps = group.get("eps")},
          .buffers = {"sum"},
          .initial_value = group.get("initial_accumulator_value")};
}

}  // namespace

Adagrad::Adagrad(const std::vector<Tensor>& parameters, const AdagradOptions& options)
    : Optimizer(
          "Adagrad", parameters,
          {{"lr", options.lr},
           {"lr_decay", options.lr_decay, Setting::non_negative},
           {"weight_decay", options.weight_decay, Setting::non_negative},
           {"initial_accumulator_value", options.initial_accumulator_value, Setting::non_negative},
           {"eps", options.eps, Setting::non_negative},
           flag_setting("maximize", options.maximize)}) {}

void Adagrad::update() { detail::fused_update(*this, adagrad_config); }

void Adagrad::check_state(const ParamGroup& group) const {
  detail::check_fused_state(*this, group, adagrad_config(group));
}

}  // namespace retape::optim
