#include "retape/optim/adadelta.h"

#include "checks.h"
#include "fused.h"

namespace retape::optim {
namespace {

using detail::flag_setting;

detail::StepConfig adadelta_config(const ParamGroup& group) {
  const double rho = group.get("rho");
  RETAPE_CHECK(rho <= 1, ValueError, "Adadelta: rho must be in [0, 1], got {}", rho);
  return {.rule = {.method = update::Method::adadelta,
                   .maximize = group.get("maximize") != 0,
                   .weight_decay = group.get("weight_decay"),
                   .square_decay = rho,
                   .eps = group.get("eps")},
          .buffers = {"square_avg", "acc_delta"}};
}

}  // namespace

Adadelta::Adadelta(const std::vector<Tensor>& parameters, const AdadeltaOptions& options)
    : Optimizer("Adadelta", parameters,
                {{"lr", options.lr},
                 {"rho", options.rho, Setting::non_negative},
                 {"eps", options.eps, Setting::non_negative},
                 {"weight_decay", options.weight_decay, Setting::non_negative},
                 flag_setting("maximize", options.maximize)}) {
  adadelta_config(param_groups()[0]);  // checks the settings
}

void Adadelta::update() { detail::fused_update(*this, adadelta_config); }

void Adadelta::check_state(const ParamGroup& group) const {
  detail::check_fused_state(*this, group, adadelta_config(group));
}

}  // namespace retape::optim
