#include "retape/core/kernel_table.h"

#include <algorithm>
#include <mutex>

#include "retape/core/backend.h"
#include "retape/core/fork.h"

namespace retape::kernels {
namespace {

constinit std::mutex tables_mutex;

// Never destroyed, so that a plugin can be loaded from a static destructor.
std::vector<const TableBase*>& tables() {
  static auto* const all = new std::vector<const TableBase*>;
  return *all;
}

}  // namespace

void TableBase::fill(DeviceType type, Erased kernel) {
  const detail::ProcessLock lock(tables_mutex);
  if (std::ranges::find(tables(), this) == tables().end()) tables().push_back(this);
  slots_[static_cast<int>(type)].store(kernel, std::memory_order_release);
}

TableBase::Erased TableBase::load_or_throw(Device device, DType dtype) const {
  backend(device.type());
  const Erased kernel = slot(device.type());
  RETAPE_CHECK(kernel, DeviceError,
               "{}: there is no kernel for {} on {}; move the operands with to(\"cpu\")", name_,
               dtype, device);
  return kernel;
}

std::vector<const TableBase*> filled_tables() {
  const detail::ProcessLock lock(tables_mutex);
  return tables();
}

}  // namespace retape::kernels
