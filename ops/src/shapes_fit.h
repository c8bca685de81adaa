#pragma once

#include "retape/core/error.h"

namespace retape::detail {

/// For an op whose function has checked the shapes already, with more helpful words. An interceptor
/// may run the op again on other inputs, and its kernel must still stay within their memory.
inline void check_shapes_fit(const char* op, bool fit) {
  RETAPE_CHECK(fit, ShapeError, "{}: the inputs' shapes do not fit each other", op);
}

}  // namespace retape::detail
