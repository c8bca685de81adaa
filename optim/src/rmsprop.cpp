#include "retape/optim/rmsprop.h"

#include "checks.h"
#include "fused.h"

namespace retape::optim {
namespace {

using detail::flag_setting;

detail::StepConfig rmsprop_config(const ParamGroup& group) {
  const bool has_momentum = group.is_on("momentum");
  const bool centered = group.get("centered") != 0;
  return {
      .rule = {.method = update::Method::rmsprop,
               .maximize = group.get("maximize") != 0,
               .has_momentum = has_momentum,
               .centered = centered,
               .weight_decay = group.get("weight_decay"),
               .square_decay = group.get("alpha"),
               .eps = group.get("eps")},
      .momentum = "momentum",
      .buffers = {"square_avg", has_momentum ? "momentum_buffer" : "", centered ? "grad_avg" : ""}};
}

}  // namespace

RMSprop::RMSprop(const std::vector<Tensor>& parameters, const RMSpropOptions& options)
    : Optimizer("RMSprop", parameters,
                {{"lr", options.lr},
                 {"alpha", options.alpha, Setting::non_negative},
                 {"eps", options.eps, Setting::non_negative},
                 {"weight_decay", options.weight_decay, Setting::non_negative},
                 {"momentum", options.momentum, Setting::non_negative},
                 flag_setting("centered", options.centered),
                 flag_setting("maximize", options.maximize)}) {}

void RMSprop::update() { detail::fused_update(*this, rmsprop_config); }

void RMSprop::check_state(const ParamGroup& group) const {
  detail::check_fused_state(*this, group, rmsprop_config(group));
}

}  // namespace retape::optim
