#include "network/window.h"

#include <algorithm>

namespace retape::detail {

int64_t window_count(const char* op, int64_t length, kernels::Window window, bool ceil_mode) {
  const auto [size, stride, padding, dilation] = window;
  RETAPE_CHECK(std::min({size, stride, dilation}) > 0 && padding >= 0, ValueError,
               "{}: the kernel size, stride and dilation must be positive and the padding not "
               "negative, got {}, {}, {} and {}",
               op, size, stride, dilation, padding);
  RETAPE_CHECK(std::max({size, stride, dilation, padding}) <= INT32_MAX, ValueError,
               "{}: the kernel size, stride, dilation and padding must be below 2^31, got {}, {}, "
               "{} and {}",
               op, size, stride, dilation, padding);
  const int64_t reach = dilation * (size - 1) + 1;
  const int64_t room = length + 2 * padding - reach + (ceil_mode ? stride - 1 : 0);
  RETAPE_CHECK(room >= 0, ShapeError,
               "{}: a kernel that spans {} does not fit in a size of {} with padding {}", op, reach,
               length, padding);
  const int64_t count = room / stride + 1;
  return ceil_mode && (count - 1) * stride >= length + padding ? count - 1 : count;
}

}  // namespace retape::detail
