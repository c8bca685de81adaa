#include "retape/optim/param_group.h"

#include <algorithm>
#include <cmath>

#include "checks.h"
#include "retape/ops/creation.h"

namespace retape {

void detail::check_setting(std::string_view owner, std::string_view name, double value,
                           optim::Setting::Range range) {
  const auto require = [&](bool holds, const char* rule) {
    RETAPE_CHECK(holds && std::isfinite(value), ValueError, "{}: {} must be {}, got {}", owner,
                 name, rule, value);
  };
  switch (range) {
    case optim::Setting::any: return require(true, "finite");
    case optim::Setting::non_negative: return require(value >= 0, "finite and at least 0");
    case optim::Setting::below_one: return require(value >= 0 && value < 1, "in [0, 1)");
    case optim::Setting::flag: return require(value == 0 || value == 1, "true or false");
    case optim::Setting::count:
      return require(value >= 0 && value <= 0x1p53 && value == std::floor(value),
                     "a whole number from 0 to 2^53");
  }
}

namespace optim {

ParamGroup::ParamGroup(std::string owner, const Settings& settings) : owner_(std::move(owner)) {
  settings_.reserve(settings.size());
  for (const Setting& setting : settings) set_default(setting);
}

bool ParamGroup::contains(std::string_view name) const {
  return std::ranges::find(settings_, name, &Setting::name) != settings_.end();
}

size_t ParamGroup::position_of(std::string_view name) const {
  for (size_t i = 0; i < settings_.size(); ++i) {
    if (settings_[i].name == name) return i;
  }
  std::string names;
  for (const Setting& setting : settings_) names += (names.empty() ? "" : ", ") + setting.name;
  detail::fail<ValueError>(R"({}: it has no setting "{}", only {})", owner_, name, names);
}

double ParamGroup::get(std::string_view name) const {
  const size_t position = position_of(name);
  if (detail::is_recording_kernels()) read_as_number_ |= uint64_t{1} << position % 64;
  return settings_[position].value;
}

bool ParamGroup::is_on(std::string_view name) const {
  return settings_[position_of(name)].value != 0;
}

void ParamGroup::set(std::string_view name, double value) {
  const size_t position = position_of(name);
  detail::check_setting(owner_, name, value, settings_[position].range);
  detail::note_host_effect("changes an optimiser's setting; do that outside the function");
  for (const DeviceCopy& copy : device_copies_) {
    if (copy.setting == position) copy.tensor.fill_(value);
  }
  settings_[position].value = value;
}

void ParamGroup::set_default(Setting setting) {
  if (contains(setting.name)) return;
  if (setting.name == "lr") setting.range = Setting::non_negative;
  detail::check_setting(owner_, setting.name, setting.value, setting.range);
  settings_.push_back(std::move(setting));
}

Tensor ParamGroup::tensor_of(std::string_view name, Device device) {
  const size_t position = position_of(name);
  for (const DeviceCopy& copy : device_copies_) {
    if (copy.setting == position && copy.tensor.device() == device) return copy.tensor;
  }
  detail::check_state_can_start(owner_);
  device_copies_.push_back(
      {position, full({}, settings_[position].value, {.dtype = float64, .device = device})});
  return device_copies_.back().tensor;
}

void ParamGroup::show_state(detail::Watch& watch) const {
  // A setting that only kernels read is data, apart from whether it is zero.
  uint64_t are_data = 0;
  watch.word(device_copies_.size());
  for (const DeviceCopy& copy : device_copies_) {
    watch.word(copy.setting);
    watch.tensor(copy.tensor);
    if (copy.setting < 64) are_data |= uint64_t{1} << copy.setting;
  }
  are_data &= ~read_as_number_;
  watch.word(settings_.size());
  for (const Setting& setting : settings_) {
    const bool is_data = (are_data & 1U) != 0;
    is_data ? watch.word(setting.value == 0 ? 0 : 1) : watch.number(setting.value);
    are_data >>= 1U;
  }
  watch.word(members_.size());
  for (const auto& [parameter, state] : members_) {
    watch.tensor(parameter);
    watch.word(state.size());
    for (const NamedTensor& entry : state) {
      watch.text(entry.name);
      watch.tensor(entry.tensor);
    }
  }
}

}  // namespace optim
}  // namespace retape
