#pragma once

#include "gradcheck/column.h"

namespace retape::detail {

/// Judges a derivative that the first step has not settled, by finding the step at which the
/// difference is most accurate.
Judgement search_steps(JacobianColumn& column, int64_t y, double analytical);

}  // namespace retape::detail
