#pragma once

#include <type_traits>

#include "loops/tables.h"
#include "retape/kernels/pointwise.h"

namespace retape::cpu_backend {

/// Picks the widest instruction set that the processor has and RETAPE_CPU_ISA allows.
void choose_loops();

const VectorLoops& vector_loops();

template <class T>
const FloatLoops<T>& float_loops() {
  if constexpr (std::is_same_v<T, float>) {
    return vector_loops().floats;
  } else {
    return vector_loops().doubles;
  }
}

/// Calls `body.operator()<T>()` for float32 or float64.
template <class Body>
void switch_float(DType dtype, const Body& body) {
  dtype == float32 ? body.template operator()<float>() : body.template operator()<double>();
}

using kernels::compute_dtype;

const FunctionLoops& function_loops(DType computed);

}  // namespace retape::cpu_backend
