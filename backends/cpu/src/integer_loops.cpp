#include "portable_loops.h"
#include "vector/function_loops.h"

namespace retape::cpu_backend {

void add_integer_loops(FunctionLoops& for_int32, FunctionLoops& for_int64) {
  baseline::add_function_loops<baseline::Vec<int32_t>, pointwise::exact>(for_int32);
  baseline::add_function_loops<baseline::Vec<int64_t>, pointwise::exact>(for_int64);
}

}  // namespace retape::cpu_backend
