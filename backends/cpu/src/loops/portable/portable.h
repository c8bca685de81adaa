#pragma once

#include "loops/tables.h"

// The pointwise loops that are built for the baseline instruction set alone.

namespace retape::cpu_backend {

void add_complex_loops(FunctionLoops& loops);

}  // namespace retape::cpu_backend
