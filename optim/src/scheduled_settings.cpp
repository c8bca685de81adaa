#include "scheduled_settings.h"

#include "checks.h"
#include "retape/io/detail/saved_numbers.h"

namespace retape::detail {
namespace {

std::string name_of_rate(size_t group) { return fmt::format("_last_lr.{}", group); }

bool is_scheduled(std::string_view name) {
  return name == "lr" || name == "momentum" || name == "betas.0";
}

}  // namespace

void ScheduledSettings::save_to(StateDict& saved) const {
  const auto groups = optimizer_.param_groups();
  for (size_t g = 0; g < groups.size(); ++g) saved.set(name_of_rate(g), as_saved(groups[g].lr()));
}

void ScheduledSettings::restore_from(const StateDict& saved) const {
  const auto groups = optimizer_.param_groups();
  std::vector<double> rates;
  while (rates.size() < groups.size() && saved.contains(name_of_rate(rates.size()))) {
    rates.push_back(saved_number("LRScheduler", saved, name_of_rate(rates.size())));
    check_setting("LRScheduler", "a saved lr", rates.back());
  }

  const std::vector<optim::Settings>& loaded = optimizer_.loaded_settings_;
  for (size_t g = loaded.size(); g < rates.size(); ++g) groups[g].set_lr(rates[g]);
  if (!optimizer_.was_rescheduled_) return;
  for (size_t g = 0; g < loaded.size(); ++g) {
    for (const optim::Setting& setting : loaded[g]) {
      if (is_scheduled(setting.name)) groups[g].set(setting.name, setting.value);
    }
  }
}

}  // namespace retape::detail
