#include "retape/optim/radam.h"

#include "checks.h"
#include "fused.h"

namespace retape::optim {
namespace {

using detail::flag_setting;

detail::StepConfig radam_config(const ParamGroup& group) {
  return {.rule = {.method = update::Method::radam,
                   .maximize = group.get("maximize") != 0,
                   .decoupled_weight_decay = group.get("decoupled_weight_decay") != 0,
                   .weight_decay = group.get("weight_decay"),
                   .square_decay = group.get("betas.1"),
                   .eps = group.get("eps")},
          .momentum = "betas.0",
          .buffers = {"exp_avg_sq", "exp_avg"}};
}

}  // namespace

RAdam::RAdam(const std::vector<Tensor>& parameters, const RAdamOptions& options)
    : Optimizer("RAdam", parameters,
                {{"lr", options.lr},
                 {"betas.0", options.betas.first, Setting::below_one},
                 {"betas.1", options.betas.second, Setting::below_one},
                 {"eps", options.eps, Setting::non_negative},
                 {"weight_decay", options.weight_decay, Setting::non_negative},
                 flag_setting("decoupled_weight_decay", options.decoupled_weight_decay),
                 flag_setting("maximize", options.maximize)}) {}

void RAdam::update() { detail::fused_update(*this, radam_config); }

void RAdam::check_state(const ParamGroup& group) const {
  detail::check_fused_state(*this, group, radam_config(group));
}

}  // namespace retape::optim
