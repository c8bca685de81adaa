// Optimisers, schedules, clipping and loss scaling. Python keeps their settings and state in dicts,
// as PyTorch does, so each call here builds what it needs from those and writes back what changed.

#include <cmath>
#include <memory>

#include "retape/optim/adagrad.h"
#include "retape/optim/adam.h"
#include "retape/optim/clip_grad.h"
#include "retape/optim/grad_scaler.h"
#include "retape/optim/lbfgs.h"
#include "retape/optim/lr_rules.h"
#include "retape/optim/rmsprop.h"
#include "retape/optim/sgd.h"
#include "table.h"

namespace retape::python {
namespace {

using namespace optim;
using Text = std::string_view;

template <class T>
T value_of(nb::handle object, Text what) {
  T value;
  if (!load(object, value))
    raise(PyExc_TypeError, fmt::format("{} cannot be {}", what, class_of(object)));
  return value;
}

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
Enum choice(nb::handle owner, const char* name, std::initializer_list<Text> names) {
  const nb::object text = owner.attr(name);
  return static_cast<Enum>(position_of(name, value_of<Text>(text, name), names));
}

std::unique_ptr<Optimizer> make(Text name, const Tensors& parameters, nb::handle group) {
  if (name == "SGD") return std::make_unique<SGD>(parameters);
  if (name == "Adam") return std::make_unique<Adam>(parameters);
  if (name == "AdamW") return std::make_unique<AdamW>(parameters);
  if (name == "RMSprop") return std::make_unique<RMSprop>(parameters);
  if (name == "Adagrad") return std::make_unique<Adagrad>(parameters);
  const nb::object search = group["line_search_fn"];
  const auto line_search = optional_choice<LineSearch>(
      "line_search_fn", value_of<MaybeText>(search, "line_search_fn"), {"strong_wolfe"});
  return std::make_unique<LBFGS>(parameters, LBFGSOptions{.line_search_fn = line_search});
}

/// "betas.0" is item 0 of "betas".
void read_settings(ParamGroup& group, nb::handle from) {
  for (const Setting& setting : group.settings()) {
    const size_t dot = setting.name.find('.');
    nb::object value = from[setting.name.substr(0, dot).c_str()];
    if (dot != Text::npos) value = value[setting.name[dot + 1] - '0'];
    group.set(setting.name, value_of<double>(value, setting.name));
  }
}

void read_entry(StateDict& state, const std::string& name, nb::handle value) {
  if (const Tensor* tensor = unwrap(value)) {
    state.set(name, *tensor);
  } else if (Scalar number; load_number(value, number)) {
    const DType dtype = PyLong_Check(value.ptr()) ? int64 : float64;
    state.set(name, full({}, number, {.dtype = dtype, .device = Device()}));
  } else if (is_list_or_tuple(value)) {
    int position = 0;
    for (const nb::handle item : value) {
      if (!is_list_or_tuple(item)) read_entry(state, fmt::format("{}.{}", name, position++), item);
    }
  }
}

/// Null if there are no parameters.
std::unique_ptr<Optimizer> read_optimizer(Text name, nb::handle groups, const nb::dict& states) {
  std::unique_ptr<Optimizer> optimizer;
  for (const nb::handle from : groups) {
    const auto parameters = value_of<Tensors>(nb::object(from["params"]), "params");
    if (parameters.empty()) continue;
    if (optimizer) {
      optimizer->add_param_group(parameters);
    } else {
      optimizer = make(name, parameters, from);
    }
    ParamGroup& group = optimizer->param_groups().back();
    read_settings(group, from);
    for (auto& [parameter, state] : group) {
      const nb::object key = wrap(parameter);
      if (!states.contains(key)) continue;
      for (const auto [entry, value] : nb::cast<nb::dict>(states[key])) {
        if (Text text; load(entry, text)) read_entry(state, std::string(text), value);
      }
    }
  }
  return optimizer;
}

/// L-BFGS has plain numbers and lists, where the others have only tensors.
void write_history(const StateDict& state, nb::dict& entries) {
  for (const char* list : {"old_dirs", "old_stps", "ro"}) entries[list] = nb::list();
  for (const auto& [name, tensor] : state) {
    const nb::object value = tensor.dim() == 0 ? to_python(tensor.item()) : wrap(tensor);
    if (const size_t dot = name.find('.'); dot != Text::npos) {
      entries[name.substr(0, dot).c_str()].attr("append")(value);
    } else {
      entries[name.c_str()] = value;
    }
  }
}

void write_states(const Optimizer& optimizer, const nb::dict& states) {
  for (const ParamGroup& group : optimizer.param_groups()) {
    for (const auto& [parameter, state] : group) {
      if (state.empty()) continue;
      const nb::object key = wrap(parameter);
      if (!states.contains(key)) states[key] = nb::dict();
      auto entries = nb::cast<nb::dict>(states[key]);
      if (optimizer.name() == "LBFGS") return write_history(state, entries);
      for (const auto& [name, tensor] : state) {
        if (name.find('.') != Text::npos) continue;
        // The user's own entries stay as they are.
        const bool is_own = name == "step" || !entries.contains(name.c_str()) ||
                            unwrap(nb::object(entries[name.c_str()]));
        if (is_own) entries[name.c_str()] = wrap(tensor);
      }
    }
  }
}

nb::object step(Text name, nb::handle groups, nb::handle state, nb::handle closure) {
  const auto states = nb::cast<nb::dict>(state);
  const auto optimizer = read_optimizer(name, groups, states);
  if (!optimizer) return nb::none();
  nb::object first_loss;
  if (closure.is_none()) {
    bool is_long = false;
    for (const Tensor& parameter : optimizer->parameters()) is_long |= is_large(parameter);
    const WithoutGil scope(is_long);
    optimizer->step();
  } else {
    optimizer->step([&] {
      const nb::object loss = closure();
      if (!first_loss.is_valid()) first_loss = loss;
      return tensor(value_of<double>(nb::float_(loss), "the loss"), {.dtype = float64});
    });
  }
  write_states(*optimizer, states);
  return first_loss.is_valid() ? first_loss : nb::none();
}

void check(Text name, nb::handle groups, nb::handle state) {
  const auto optimizer = read_optimizer(name, groups, nb::cast<nb::dict>(state));
  if (optimizer) optimizer->load_state_dict(optimizer->state_dict());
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

// Each takes its options from the attributes of a Python schedule.
void bind_schedules(const Table& table) {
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

/// From a GradScaler's state dict.
detail::LossScale scale_in(nb::handle state) {
  const auto number = [&]<class T>(const char* name, T) {
    return value_of<T>(nb::object(state[name]), name);
  };
  const detail::LossScale scale = {
      number("scale", 0.0), number("growth_factor", 0.0), number("backoff_factor", 0.0),
      number("growth_interval", int64_t{}), number("_growth_tracker", int64_t{})};
  scale.check();
  return scale;
}

void bind_gradients(const Table& table) {
  table.function("clip_grad_norm_(parameters, max_norm, norm_type, error_if_nonfinite)",
                 [](const Tensors& parameters, double max_norm, double norm_type, bool strict) {
                   return nn::clip_grad_norm_(parameters, max_norm, {norm_type, strict});
                 });
  table.function("clip_grad_value_(parameters, clip_value)", nn::clip_grad_value_);
  table.function("check_scale(state)", [](nb::handle state) { scale_in(state); });
  table.function("scale(state, loss)",
                 [](nb::handle state, In loss) { return scale_in(state).times(loss); });
  table.function("unscale(state, parameters)", [](nb::handle state, const Tensors& parameters) {
    return scale_in(state).unscale(parameters);
  });
  table.function("advance_scale(state, was_finite)", [](nb::handle state, bool was_finite) {
    detail::LossScale scale = scale_in(state);
    scale.advance(was_finite);
    state["scale"] = scale.scale;
    state["_growth_tracker"] = scale.growth_tracker;
  });
}

}  // namespace

void bind_optim(const Table& table) {
  const Table optim = table.submodule("_optim");
  optim.function("step(name, groups, state, closure)", step);
  optim.function("check(name, groups, state)", check);
  bind_schedules(optim);
  bind_gradients(optim);
}

}  // namespace retape::python
