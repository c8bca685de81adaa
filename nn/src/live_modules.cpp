#include "live_modules.h"

#include <mutex>
#include <set>

#include "retape/core/fork.h"

namespace retape::detail {
namespace {

constinit std::mutex mutex;
// Never freed, since static modules may end after this file's statics.
constinit std::set<const void*>* live = nullptr;

}  // namespace

void note_birth(const nn::Module& module) noexcept try {
  const ProcessLock lock(mutex);
  if (!live) live = new std::set<const void*>;
  live->insert(&module);
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
}

void note_death(const nn::Module& module) noexcept {
  const ProcessLock lock(mutex);
  if (live) live->erase(&module);
}

std::vector<const nn::Module*> live_modules_in(Extent extent) {
  std::vector<const nn::Module*> found;
  const ProcessLock lock(mutex);
  if (!live) return found;
  const auto end = live->lower_bound(static_cast<const char*>(extent.start) + extent.bytes);
  for (auto at = live->lower_bound(extent.start); at != end; ++at) {
    found.push_back(static_cast<const nn::Module*>(*at));
  }
  return found;
}

}  // namespace retape::detail
