#include "retape/optim/rprop.h"

#include "checks.h"
#include "fused.h"

namespace retape::optim {
namespace {

using detail::flag_setting;

detail::StepConfig rprop_config(const ParamGroup& group) {
  const update::Resizing<double> by = {group.get("etas.0"), group.get("etas.1"),
                                       group.get("step_sizes.0"), group.get("step_sizes.1")};
  RETAPE_CHECK(by.shrink > 0 && by.shrink < 1 && by.growth > 1, ValueError,
               "Rprop: the first of etas must be in (0, 1) and the second above 1, got {} and {}",
               by.shrink, by.growth);
  RETAPE_CHECK(by.least <= by.most, ValueError,
               "Rprop: the first of step_sizes must not exceed the second, got {} and {}", by.least,
               by.most);
  return {.rule = {.method = update::Method::rprop,
                   .maximize = group.get("maximize") != 0,
                   .resizing = by},
          .buffers = {"step_size", "prev"},
          .first_starts_at_lr = true};
}

}  // namespace

Rprop::Rprop(const std::vector<Tensor>& parameters, const RpropOptions& options)
    : Optimizer("Rprop", parameters,
                {{"lr", options.lr},
                 {"etas.0", options.etas.first},
                 {"etas.1", options.etas.second},
                 {"step_sizes.0", options.step_sizes.first, Setting::non_negative},
                 {"step_sizes.1", options.step_sizes.second, Setting::non_negative},
                 flag_setting("maximize", options.maximize)}) {
  rprop_config(param_groups()[0]);  // checks the settings
}

void Rprop::update() { detail::fused_update(*this, rprop_config); }

void Rprop::check_state(const ParamGroup& group) const {
  detail::check_fused_state(*this, group, rprop_config(group));
}

}  // namespace retape::optim
