// The baseline has no comparison of 64-bit integers, and no maximum of 32-bit ones.

#include "vector/function_loops.h"
#include "vector/parts.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

template <class V, class... Functions>
void add_folds(FunctionLoops& loops, pointwise::List<Functions...> /*folds*/) {
  ((loops.fold[pointwise::All::index_of<Functions>()] = {Fold<V, Functions>::row,
                                                         Fold<V, Functions>::columns}),
   ...);
}

}  // namespace

void add_integer_folds(VectorLoops& loops) {
  add_folds<Vec<int32_t>>(loops.int32s, pointwise::Folds());
  add_folds<Vec<int64_t>>(loops.int64s, pointwise::Folds());
}

}  // namespace retape::cpu_backend::RETAPE_ISA
