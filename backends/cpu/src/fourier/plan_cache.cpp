#include <algorithm>
#include <list>
#include <mutex>

#include "fourier/plan.h"
#include "retape/core/fork.h"

namespace retape::cpu_backend {
namespace {

constexpr size_t most_cached_plans = 64;
constexpr size_t most_cached_bytes = size_t{64} << 20;

struct CachedPlan {
  FourierProblem problem;
  std::shared_ptr<const FourierPlan> plan;
};

constinit std::mutex plans_mutex;

/// The last used comes first. It is never destroyed, since static destructors may still compute.
constinit std::list<CachedPlan>* cached_plans = nullptr;

}  // namespace

std::shared_ptr<const FourierPlan> find_fourier_plan(const FourierProblem& problem) {
  {
    const detail::ProcessLock lock(plans_mutex);
    if (!cached_plans) cached_plans = new std::list<CachedPlan>;
    const auto found = std::ranges::find(*cached_plans, problem, &CachedPlan::problem);
    if (found != cached_plans->end()) {
      cached_plans->splice(cached_plans->begin(), *cached_plans, found);
      return found->plan;
    }
  }
  // Planning can take long and use threads, so it holds no lock. Two threads may make the same
  // plan.
  auto plan = std::make_shared<const FourierPlan>(problem);
  if (plan->bytes() > most_cached_bytes) return plan;

  const detail::ProcessLock lock(plans_mutex);
  cached_plans->push_front({problem, plan});
  size_t bytes = 0;
  for (const CachedPlan& cached : *cached_plans) bytes += cached.plan->bytes();
  while (cached_plans->size() > most_cached_plans || bytes > most_cached_bytes) {
    bytes -= cached_plans->back().plan->bytes();
    cached_plans->pop_back();
  }
  return plan;
}

void empty_fourier_plans() {
  const detail::ProcessLock lock(plans_mutex);
  if (cached_plans) cached_plans->clear();
}

}  // namespace retape::cpu_backend
