#include "isa.h"

#include <cstdlib>
#include <string_view>

#include "loops/portable/portable.h"
#include "retape/core/error.h"

namespace retape::cpu_backend {
namespace {

// Written once, before any kernel is installed.
constinit VectorLoops chosen{};

auto* widest_allowed() {
  const char* variable = std::getenv("RETAPE_CPU_ISA");
  const std::string_view cap = variable && *variable != '\0' ? variable : "avx512";
  RETAPE_CHECK(cap == "baseline" || cap == "avx2" || cap == "avx512", DeviceError,
               "RETAPE_CPU_ISA must be baseline, avx2 or avx512, got \"{}\"", cap);
#ifdef RETAPE_WIDE_LOOPS
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("f16c");
  const bool has_avx512 = __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
  if (has_avx512 && cap == "avx512") return &avx512::add_loops;
  if (has_avx2 && cap != "baseline") return &avx2::add_loops;
#endif
  return &baseline::add_loops;
}

}  // namespace

void choose_loops() {
  add_complex_loops(chosen.complexes);
  widest_allowed()(chosen);
}

const VectorLoops& vector_loops() { return chosen; }

const FunctionLoops& function_loops(DType computed) {
  switch (computed) {
    case float32: return chosen.floats.functions;
    case float64: return chosen.doubles.functions;
    case bool_: return chosen.bools;
    case int32: return chosen.int32s;
    case int64: return chosen.int64s;
    default: return chosen.complexes;
  }
}

}  // namespace retape::cpu_backend
