// Optimisers and gradient clipping. Python keeps `param_groups` and `state` in dicts that users may
// change at any time, as PyTorch does, so each step first brings its C++ optimiser up to date.

#include <memory>

#include "kept_optimizer.h"
#include "python_function.h"
#include "retape/optim/adadelta.h"
#include "retape/optim/adagrad.h"
#include "retape/optim/adam.h"
#include "retape/optim/adamax.h"
#include "retape/optim/clip_grad.h"
#include "retape/optim/lbfgs.h"
#include "retape/optim/nadam.h"
#include "retape/optim/radam.h"
#include "retape/optim/rmsprop.h"
#include "retape/optim/rprop.h"
#include "retape/optim/sgd.h"
#include "table.h"

namespace retape::python {
namespace {

using namespace optim;
using Text = std::string_view;

/// The optimiser whose step a graph has recorded, and each group's settings at that time.
struct RecordedStep {
  KeptOptimizer kept;
  std::vector<Settings> settings;
};

std::unique_ptr<Optimizer> make_optimizer(const OptimizerLayout& layout) {
  const Text name = layout.name;
  const Tensors& parameters = layout.parameters[0];
  if (name == "SGD") return std::make_unique<SGD>(parameters);
  if (name == "Adam") return std::make_unique<Adam>(parameters);
  if (name == "AdamW") return std::make_unique<AdamW>(parameters);
  if (name == "RMSprop") return std::make_unique<RMSprop>(parameters);
  if (name == "Adagrad") return std::make_unique<Adagrad>(parameters);
  if (name == "Adadelta") return std::make_unique<Adadelta>(parameters);
  if (name == "Adamax") return std::make_unique<Adamax>(parameters);
  if (name == "NAdam") return std::make_unique<NAdam>(parameters);
  if (name == "RAdam") return std::make_unique<RAdam>(parameters);
  if (name == "Rprop") return std::make_unique<Rprop>(parameters);
  return std::make_unique<LBFGS>(parameters, LBFGSOptions{.line_search_fn = layout.line_search});
}

/// "betas.0" is item 0 of "betas".
double setting_in(nb::handle group, const std::string& name) {
  const size_t dot = name.find('.');
  nb::object value = group[name.substr(0, dot).c_str()];
  if (dot != Text::npos) value = value[name[dot + 1] - '0'];
  return value_of<double>(value, name);
}

/// Whether the kernels read a setting from the card, so that a replay follows Python's value. A
/// momentum of 0 is another rule, with other state.
bool is_followed(const Setting& setting, nb::handle group) {
  return setting.name == "lr" || setting.name == "betas.0" ||
         (setting.name == "momentum" && setting.value != 0 && setting_in(group, setting.name) != 0);
}

void read_settings(ParamGroup& group, nb::handle from) {
  const bool is_capturing = cuda::is_capturing();
  for (const Setting& setting : group.unwatched_settings()) {
    // A graph would record the write to the card, and go back to this value in each replay.
    if (is_capturing && is_followed(setting, from)) continue;
    const double number = setting_in(from, setting.name);
    // Setting a value may write to a device, so an unchanged one is left alone.
    if (number == setting.value) continue;
    RETAPE_CHECK(!is_capturing || setting.name != "momentum", DeviceError,
                 "Graph: the first step with or without momentum cannot be recorded; take one step "
                 "before");
    group.set(setting.name, number);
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

void read_states(ParamGroup& group, const nb::dict& states) {
  for (auto& [parameter, state] : group) {
    const nb::object key = wrap(parameter);
    if (!states.contains(key)) continue;
    for (const auto [entry, value] : nb::cast<nb::dict>(states[key])) {
      if (Text text; load(entry, text)) read_entry(state, std::string(text), value);
    }
  }
}

/// Also puts the groups that have parameters into `settings`.
OptimizerLayout read_layout(Text name, nb::handle groups, std::vector<nb::object>& settings) {
  OptimizerLayout layout = {std::string(name)};
  for (const nb::handle group : groups) {
    auto parameters = value_of<Tensors>(nb::object(group["params"]), "params");
    if (parameters.empty()) continue;
    layout.parameters.push_back(std::move(parameters));
    settings.push_back(nb::borrow(group));
  }
  if (name == "LBFGS" && !settings.empty()) {
    const nb::object search = settings[0]["line_search_fn"];
    layout.line_search = optional_choice<LineSearch>(
        "line_search_fn", value_of<MaybeText>(search, "line_search_fn"), {"strong_wolfe"});
  }
  return layout;
}

/// Gives `kept` Python's settings and state. It is built anew only if the layout has changed.
void read_optimizer(KeptOptimizer& kept, Text name, nb::handle groups, const nb::dict& states) {
  std::vector<nb::object> settings;
  OptimizerLayout layout = read_layout(name, groups, settings);
  if (layout != kept.layout) {
    kept.optimizer = settings.empty() ? nullptr : make_optimizer(layout);
    for (size_t i = 1; i < settings.size(); ++i)
      kept.optimizer->add_param_group(layout.parameters[i]);
    kept.layout = std::move(layout);
  }
  for (size_t i = 0; i < settings.size(); ++i) {
    ParamGroup& group = kept.optimizer->param_groups()[i];
    read_settings(group, settings[i]);
    read_states(group, states);
  }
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
        const bool is_own = name == "step" || name == "mu_product" ||
                            !entries.contains(name.c_str()) ||
                            unwrap(nb::object(entries[name.c_str()]));
        if (is_own) entries[name.c_str()] = wrap(tensor);
      }
    }
  }
}

/// If this throws, the caller must drop `capsule`, which may be half built or still hold state.
nb::object step(nb::handle capsule, Text name, nb::handle groups, nb::handle state,
                nb::handle closure) {
  auto& kept = unboxed<KeptOptimizer>(capsule);
  const auto states = nb::cast<nb::dict>(state);
  read_optimizer(kept, name, groups, states);
  Optimizer* optimizer = kept.optimizer.get();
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
  for (ParamGroup& group : optimizer->param_groups()) {
    for (ParameterState& member : group) member.state = {};
  }
  return first_loss.is_valid() ? first_loss : nb::none();
}

nb::object recorded_step(nb::handle capsule) {
  RecordedStep recorded = {unboxed<KeptOptimizer>(capsule), {}};
  if (const auto& optimizer = recorded.kept.optimizer) {
    for (const ParamGroup& group : optimizer->param_groups()) {
      recorded.settings.push_back(group.unwatched_settings());
    }
  }
  return boxed(std::move(recorded));
}

/// Gives the next replay Python's rate and momentum, and throws for a change that it would miss.
void follow_settings(nb::handle capsule, nb::handle groups) {
  const auto& [kept, recorded] = unboxed<RecordedStep>(capsule);
  const Text name = kept.layout.name;
  std::vector<nb::object> settings;
  RETAPE_CHECK(read_layout(name, groups, settings) == kept.layout, ValueError,
               "replay: the parameters of {} have changed; record the graph again", name);
  for (size_t i = 0; i < settings.size(); ++i) {
    ParamGroup& group = kept.optimizer->param_groups()[i];
    for (const Setting& setting : recorded[i]) {
      const double number = setting_in(settings[i], setting.name);
      if (is_followed(setting, settings[i])) {
        if (number != group.get(setting.name)) group.set(setting.name, number);
        continue;
      }
      RETAPE_CHECK(number == setting.value, ValueError,
                   "replay: {} was recorded with {} = {}, which is now {}; record the graph again",
                   name, setting.name, setting.value, number);
    }
  }
}

void check(Text name, nb::handle groups, nb::handle state) {
  KeptOptimizer trial;
  read_optimizer(trial, name, groups, nb::cast<nb::dict>(state));
  if (trial.optimizer) trial.optimizer->load_state_dict(trial.optimizer->state_dict());
}

}  // namespace

void bind_optim(const Table& table) {
  const Table optim = table.submodule("_optim");
  optim.function("new_optimizer()", [] { return boxed(KeptOptimizer()); });
  optim.function("step(optimizer, name, groups, state, closure)", step);
  optim.function("prepare(optimizer, name, groups)",
                 [](nb::handle capsule, Text name, nb::handle groups) {
                   read_optimizer(unboxed<KeptOptimizer>(capsule), name, groups, nb::dict());
                 });
  optim.function("recorded_step(optimizer)", recorded_step);
  optim.function("follow_settings(step, groups)", follow_settings);
  optim.function("check(name, groups, state)", check);
  optim.function("clip_grad_norm_(parameters, max_norm, norm_type, error_if_nonfinite)",
                 nn::clip_grad_norm_);
  optim.function("clip_grad_value_(parameters, clip_value)", nn::clip_grad_value_);
}

}  // namespace retape::python
