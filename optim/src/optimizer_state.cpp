// An optimiser as a StateDict. Parameters are known by numbers, which run on from group to group.

#include <charconv>
#include <unordered_map>

#include "retape/io/detail/saved_numbers.h"
#include "retape/optim/optimizer.h"

namespace retape::optim {
namespace {

using detail::as_saved;

Tensor saved_form(const Setting& setting) {
  if (setting.range == Setting::flag) return as_saved(setting.value != 0);
  if (setting.range == Setting::count) return as_saved(static_cast<int64_t>(setting.value));
  return as_saved(setting.value);
}

/// Older releases of PyTorch save their optimisers without these.
bool may_be_absent(std::string_view setting) {
  return setting == "maximize" || setting == "decoupled_weight_decay";
}

/// Takes "NUMBER." off the front of a name, and gives -1 if it is not there.
int64_t take_number(std::string_view& name) {
  int64_t number = -1;
  const char* last = name.data() + name.size();
  const auto [end, error] = std::from_chars(name.data(), last, number);
  if (error != std::errc() || end == last || *end != '.') return -1;
  name = std::string_view(end + 1, last);
  return number;
}

/// The entries under "param_groups.N." for each N, with their whole names.
std::vector<StateDict> split_by_group(const StateDict& saved, size_t count) {
  constexpr std::string_view prefix = "param_groups.";
  std::vector<StateDict> parts(count);
  for (const auto& [name, tensor] : saved) {
    if (!name.starts_with(prefix)) continue;
    std::string_view rest = std::string_view(name).substr(prefix.size());
    const int64_t number = take_number(rest);
    if (number >= 0 && number < std::ssize(parts)) parts[number].set(name, tensor);
  }
  return parts;
}

}  // namespace

StateDict Optimizer::state_dict() const {
  StateDict saved;
  int64_t id = 0;
  for (const ParamGroup& group : groups_) {
    for (const auto& [parameter, state] : group) saved.merge(state, fmt::format("state.{}.", id++));
  }
  id = 0;
  for (size_t g = 0; g < groups_.size(); ++g) {
    for (const Setting& setting : groups_[g].settings()) {
      saved.set(fmt::format("param_groups.{}.{}", g, setting.name), saved_form(setting));
    }
    for (int64_t i = 0; i < groups_[g].size(); ++i) {
      saved.set(fmt::format("param_groups.{}.params.{}", g, i), as_saved(id++));
    }
  }
  return saved;
}

/// A group with its saved settings and no state yet. `saved` holds its entries alone.
ParamGroup Optimizer::loaded_group(const StateDict& saved, size_t number,
                                   std::vector<int64_t>& saved_ids) const {
  const std::string prefix = fmt::format("param_groups.{}.", number);
  const StateDict entries = saved.under(prefix);
  const ParamGroup& current = groups_[number];

  ParamGroup group(name_, defaults_);
  for (const Setting& setting : defaults_) {
    const bool keeps = may_be_absent(setting.name) && !entries.contains(setting.name);
    group.set(setting.name, keeps ? current.get(setting.name)
                                  : detail::saved_number(name_, saved, prefix + setting.name));
  }
  for (const auto& [name, value] : entries) {
    if (name.starts_with("params.")) continue;
    const Setting::Range range = value.dtype() == dtype_of<bool> ? Setting::flag : Setting::any;
    group.set_default({name, detail::saved_number(name_, saved, prefix + name), range});
  }

  const int64_t count = entries.under("params.").size();
  RETAPE_CHECK(count == current.size(), ValueError,
               "{}: group {} has {} parameters, but the saved one has {}", name_, number,
               current.size(), count);
  for (const auto& [parameter, state] : current) {
    saved_ids.push_back(
        detail::saved_integer(name_, saved, fmt::format("{}params.{}", prefix, group.size())));
    group.members_.push_back({parameter, {}});
  }
  return group;
}

void Optimizer::load_state_dict(const StateDict& saved) {
  RETAPE_CHECK(saved.under(fmt::format("param_groups.{}.", groups_.size())).empty(), ValueError,
               "{}: the saved state has more groups than its {}", name_, groups_.size());
  std::vector<ParamGroup> groups;
  std::vector<int64_t> ids;
  for (const StateDict& own : split_by_group(saved, groups_.size())) {
    groups.push_back(loaded_group(own, groups.size(), ids));
  }

  std::unordered_map<int64_t, ParameterState*> members;
  for (ParamGroup& group : groups) {
    for (ParameterState& member : group) {
      const int64_t id = ids[members.size()];
      RETAPE_CHECK(members.emplace(id, &member).second, ValueError,
                   "{}: the saved groups list parameter {} twice", name_, id);
    }
  }
  const auto owner_of = [&](std::string_view& name) -> ParameterState& {
    const std::string_view whole = name;
    const auto found = members.find(take_number(name));
    RETAPE_CHECK(found != members.end(), ValueError,
                 R"({}: "state.{}" belongs to no parameter of the saved groups)", name_, whole);
    return *found->second;
  };
  const StateDict states = saved.under("state.");
  for (const auto& [path, tensor] : states) {
    std::string_view name = path;
    auto& [parameter, state] = owner_of(name);
    const Tensor moved = tensor.detach().to(parameter.device());
    state.set(std::string(name), moved.device() == tensor.device() ? moved.clone() : moved);
  }
  for (const auto& [path, text] : states.metadata()) {
    std::string_view name = path;
    StateDict& state = owner_of(name).state;
    state.set_metadata(std::string(name), text);
  }
  std::vector<Settings> settings;
  for (const ParamGroup& group : groups) {
    check_state(group);
    settings.push_back(group.settings());
  }

  loaded_settings_ = std::move(settings);
  was_rescheduled_ = false;

  // Group by group, so that references to them stay good.
  for (size_t g = 0; g < groups.size(); ++g) groups_[g] = std::move(groups[g]);
}

}  // namespace retape::optim
