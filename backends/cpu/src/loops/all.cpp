#include <array>

#include "loops/function_loops.h"
#include "loops/simd/math.h"
#include "loops/simd/special.h"
#include "loops/simd/vec.h"
#include "loops/tables.h"

namespace retape::cpu_backend::RETAPE_ISA {

// Each other file of this folder has a function add_..._loops, which the build lists here.
#include "add_functions.inc"

void add_loops(VectorLoops& loops) {
  loops.vector_bytes = vector_bytes;
  add_function_loops<Floats, pointwise::floats>(loops.floats.functions);
  add_function_loops<Doubles, pointwise::floats>(loops.doubles.functions);
  for (const auto add : add_functions) add(loops);
}

}  // namespace retape::cpu_backend::RETAPE_ISA
