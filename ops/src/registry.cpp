#include "retape/ops/registry.h"

#include <algorithm>
#include <mutex>

#include "families.h"
#include "retape/core/fork.h"
#include "retape/ops/interceptor.h"

namespace retape {
namespace {

// The mutex is recursive, because the built-in ops are added through OpFamily::add while the first
// call of registry() holds it.
constinit std::recursive_mutex registry_mutex;

constinit size_t built_in_count = 0;

// Never destroyed, so that static destructors may use it. The caller holds the mutex.
std::vector<RegisteredOp>& registry() {
  static constinit std::vector<RegisteredOp>* ops = nullptr;
  if (!ops) {
    ops = new std::vector<RegisteredOp>;
    try {
      for (const auto register_ops : detail::register_functions) register_ops();
    } catch (...) {
      delete std::exchange(ops, nullptr);
      throw;
    }
    built_in_count = ops->size();
  }
  return *ops;
}

}  // namespace

void OpFamily::add(std::string_view name, const OpInfo* info) const {
  const detail::ProcessLock lock(registry_mutex);
  std::vector<RegisteredOp>& ops = registry();
  RETAPE_CHECK(std::ranges::find(ops, name, &RegisteredOp::name) == ops.end(), ValueError,
               "an op named {} is registered already", name);
  ops.push_back({std::string(name), name_, info});
}

const OpFamily& OpFamily::add_composites(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) add(name, nullptr);
  return *this;
}

bool detail::is_built_in(const OpInfo& op) {
  const detail::ProcessLock lock(registry_mutex);
  const RegisteredOp* first = registry().data();
  return std::ranges::count(first, first + built_in_count, &op, &RegisteredOp::info) > 0;
}

std::vector<RegisteredOp> registered_ops() {
  const detail::ProcessLock lock(registry_mutex);
  return registry();
}

}  // namespace retape
