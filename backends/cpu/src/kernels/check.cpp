#include "retape/kernels/check.h"

#include <cstring>

namespace retape::cpu_backend {
namespace {

void check_holds(const Tensor& holds, const char* complaint) {
  RETAPE_CHECK(!std::memchr(holds.data_ptr(), 0, holds.numel()), ValueError, "{}", complaint);
}

}  // namespace

void install_check() { kernels::check.set(DeviceType::cpu, check_holds); }

}  // namespace retape::cpu_backend
