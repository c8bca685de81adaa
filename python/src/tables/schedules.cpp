// The rules of the learning-rate schedules. Each reads its options from the attributes of a Python
// schedule, which users may change between steps.

#include <cmath>

#include "retape/optim/lr_rules.h"
#include "table.h"

namespace retape::python {
namespace {

using namespace optim;

template <class T>
T field(nb::handle owner, const char* name) {
  return value_of<T>(nb::object(owner.attr(name)), name);
}

/// A length is often computed, as in `0.1 * steps`.
int64_t length_field(nb::handle owner, const char* name) {
  const auto length = field<double>(owner, name);
  RETAPE_CHECK(length == std::trunc(length) && std::abs(length) < 0x1p53, ValueError,
               "{} must be a whole number, got {}", name, length);
  return static_cast<int64_t>(length);
}

template <class Enum>
Enum choice(nb::handle owner, const char* name, std::initializer_list<std::string_view> names) {
  const nb::object text = owner.attr(name);
  return static_cast<Enum>(position_of(name, value_of<std::string_view>(text, name), names));
}

ReduceLROnPlateauOptions plateau_options(nb::handle self, double min_lr = 0) {
  return {choice<PlateauMode>(self, "mode", {"min", "max"}),
          field<double>(self, "factor"),
          field<int64_t>(self, "patience"),
          field<double>(self, "threshold"),
          choice<ThresholdMode>(self, "threshold_mode", {"rel", "abs"}),
          field<int64_t>(self, "cooldown"),
          min_lr,
          field<double>(self, "eps")};
}

void write_plateau(nb::handle self, const detail::Plateau& plateau) {
  self.attr("best") = plateau.best;
  self.attr("num_bad_epochs") = plateau.num_bad_epochs;
  self.attr("cooldown_counter") = plateau.cooldown_counter;
}

}  // namespace

void bind_schedules(const Table& top) {
  const Table table = top.submodule("_optim");
  table.function("step_lr(schedule, lr) -> float", [](nb::handle self, double lr) -> Scalar {
    return detail::step_lr(lr, field<int64_t>(self, "last_epoch"), length_field(self, "step_size"),
                           {field<double>(self, "gamma")});
  });
  table.function("linear_lr(schedule, lr) -> float", [](nb::handle self, double lr) -> Scalar {
    return detail::linear_lr(
        lr, field<int64_t>(self, "last_epoch"),
        {field<double>(self, "start_factor"), field<double>(self, "end_factor"),
         length_field(self, "total_iters")});
  });
  table.function("cosine_lr(schedule, lr, base_lr) -> float",
                 [](nb::handle self, double lr, double base_lr) -> Scalar {
                   return detail::cosine_lr(lr, base_lr, field<int64_t>(self, "last_epoch"),
                                            length_field(self, "T_max"),
                                            {field<double>(self, "eta_min")});
                 });
  table.function(
      "one_cycle(schedule, step, max_lr, base_momentum, max_momentum) -> tuple[float, float]",
      [](nb::handle self, int64_t step, double max_lr, double base, double most) -> nb::object {
        const auto [lr, momentum] = detail::one_cycle(
            max_lr, step, length_field(self, "total_steps"),
            {field<double>(self, "pct_start"),
             choice<Anneal>(self, "anneal_strategy", {"cos", "linear"}), true, base, most,
             field<double>(self, "div_factor"), field<double>(self, "final_div_factor"),
             field<bool>(self, "three_phase")});
        return nb::make_tuple(lr, momentum);
      });
  table.function("start_plateau(schedule)", [](nb::handle self) {
    write_plateau(self, detail::Plateau::start(plateau_options(self)));
  });
  table.function("observe_plateau(schedule, metric)", [](nb::handle self, double metric) {
    detail::Plateau plateau = {field<double>(self, "best"), field<int64_t>(self, "num_bad_epochs"),
                               field<int64_t>(self, "cooldown_counter")};
    const bool is_time = plateau.observe(metric, plateau_options(self));
    write_plateau(self, plateau);
    return is_time;
  });
  table.function("reduced_lr(schedule, lr, min_lr) -> float",
                 [](nb::handle self, double lr, double min_lr) -> Scalar {
                   return detail::Plateau::reduced(lr, plateau_options(self, min_lr));
                 });
}

}  // namespace retape::python
