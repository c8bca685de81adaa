#pragma once

#include <string>
#include <vector>

#include "gradcheck/recording.h"

namespace retape::detail {

/// The program's own ops whose forward reads a tensor that requires grad and is not among its
/// inputs. Nothing inside a forward is recorded, so that tensor silently gets no gradient from it.
std::vector<GradcheckCulprit> ops_that_capture(const Recording& recording);

}  // namespace retape::detail
