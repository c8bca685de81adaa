// The rules of the learning-rate schedules. Each reads its options from the attributes of a Python
// schedule, which users may change between steps.

#include <cmath>
#include <vector>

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
int64_t whole_number(double length, const char* name) {
  RETAPE_CHECK(length == std::trunc(length) && std::abs(length) < 0x1p53, ValueError,
               "{} must be a whole number, got {}", name, length);
  return static_cast<int64_t>(length);
}

int64_t length_field(nb::handle owner, const char* name) {
  return whole_number(field<double>(owner, name), name);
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

CyclicLROptions cyclic_options(nb::handle self, double base_momentum, double max_momentum) {
  const auto total = field<double>(self, "total_size");
  const double up = total * field<double>(self, "step_ratio");
  CyclicLROptions options = {.step_size_up = up,
                             .step_size_down = total - up,
                             .gamma = field<double>(self, "gamma"),
                             .base_momentum = base_momentum,
                             .max_momentum = max_momentum};
  const nb::object scale = self.attr("_scale_fn_custom");
  if (scale.is_none()) {
    options.mode = choice<CyclicMode>(self, "mode", {"triangular", "triangular2", "exp_range"});
  } else {
    options.scale_mode = choice<ScaleMode>(self, "scale_mode", {"cycle", "iterations"});
    options.scale_fn = [scale](int64_t x) { return value_of<double>(scale(x), "a scale"); };
  }
  return options;
}

void add_decays(const Table& table) {
  table.function("multi_step_lr(schedule, lr) -> float", [](nb::handle self, double lr) -> Scalar {
    std::vector<int64_t> milestones;
    for (const nb::handle each : self.attr("milestones").attr("elements")()) {
      milestones.push_back(whole_number(value_of<double>(each, "a milestone"), "a milestone"));
    }
    return detail::multi_step_lr(lr, field<int64_t>(self, "last_epoch"), milestones,
                                 {field<double>(self, "gamma")});
  });
  table.function("exponential_lr(schedule, lr) -> float", [](nb::handle self, double lr) -> Scalar {
    return detail::exponential_lr(lr, field<int64_t>(self, "last_epoch"),
                                  field<double>(self, "gamma"));
  });
  table.function("constant_lr(schedule, lr, base_lr) -> float",
                 [](nb::handle self, double lr, double base_lr) -> Scalar {
                   return detail::constant_lr(
                       lr, base_lr, field<int64_t>(self, "last_epoch"),
                       {field<double>(self, "factor"), length_field(self, "total_iters")});
                 });
  table.function("polynomial_lr(schedule, lr) -> float", [](nb::handle self, double lr) -> Scalar {
    return detail::polynomial_lr(lr, field<int64_t>(self, "last_epoch"),
                                 {length_field(self, "total_iters"), field<double>(self, "power")});
  });
}

void add_cycles(const Table& table) {
  table.function(
      "cyclic(schedule, step, base_lr, max_lr, base_momentum, max_momentum) -> tuple[float, float]",
      [](nb::handle self, int64_t step, double base_lr, double max_lr, double base,
         double most) -> nb::object {
        const auto [lr, momentum] =
            detail::cyclic(base_lr, max_lr, step, cyclic_options(self, base, most));
        return nb::make_tuple(lr, momentum);
      });
  table.function("restart_period(schedule, epoch) -> tuple[float, int]",
                 [](nb::handle self, double epoch) -> nb::object {
                   const auto [elapsed, length] = detail::RestartPeriod::at(
                       epoch, length_field(self, "T_0"), length_field(self, "T_mult"));
                   return nb::make_tuple(elapsed, nb::int_(nb::float_(length)));
                 });
  table.function("restart_lr(schedule, base_lr) -> float",
                 [](nb::handle self, double base_lr) -> Scalar {
                   const detail::RestartPeriod period = {field<double>(self, "T_cur"),
                                                         field<double>(self, "T_i")};
                   return period.lr(base_lr, field<double>(self, "eta_min"));
                 });
}

}  // namespace

void bind_schedules(const Table& top) {
  const Table table = top.submodule("_optim");
  add_decays(table);
  add_cycles(table);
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
