#include "retape/optim/adamax.h"

#include "checks.h"
#include "fused.h"

namespace retape::optim {
namespace {

using detail::flag_setting;

detail::StepConfig adamax_config(const ParamGroup& group) {
  return {.rule = {.method = update::Method::adamax,
                   .maximize = group.get("maximize") != 0,
                   .weight_decay = group.get("weight_decay"),
                   .square_decay = group.get("betas.1"),
                   .eps = group.get("eps")},
          .momentum = "betas.0",
          .buffers = {"exp_inf", "exp_avg"}};
}

}  // namespace

Adamax::Adamax(const std::vector<Tensor>& parameters, const AdamaxOptions& options)
    : Optimizer("Adamax", parameters,
                {{"lr", options.lr},
                 {"betas.0", options.betas.first, Setting::below_one},
                 {"betas.1", options.betas.second, Setting::below_one},
                 {"eps", options.eps, Setting::non_negative},
                 {"weight_decay", options.weight_decay, Setting::non_negative},
                 flag_setting("maximize", options.maximize)}) {}

void Adamax::update() { detail::fused_update(*this, adamax_config); }

void Adamax::check_state(const ParamGroup& group) const {
  detail::check_fused_state(*this, group, adamax_config(group));
}

}  // namespace retape::optim
