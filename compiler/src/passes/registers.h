#pragma once

#include "retape/kernels/scalar_code.h"

namespace retape::compiler {

/// Takes code in which each value has a register of its own, and lets later values reuse those that
/// are read no more.
void allocate_registers(kernels::ScalarCode& code);

}  // namespace retape::compiler
