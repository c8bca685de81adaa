#include "vector/function_loops.h"
#include "vector/math.h"
#include "vector/parts.h"

namespace retape::cpu_backend::RETAPE_ISA {

void add_loops(VectorLoops& loops) {
  loops.vector_bytes = vector_bytes;
  add_function_loops<Floats, pointwise::floats>(loops.floats.functions);
  add_function_loops<Doubles, pointwise::floats>(loops.doubles.functions);
  add_fold_loops(loops);
  add_cast_loops(loops);
  add_half_loops(loops);
  add_norm_loops(loops);
  add_attention_loops(loops);
  add_row_loops(loops);
  add_pooling_loops(loops);
  add_product_loops(loops);
  add_matrix_product_loops(loops);
  add_convolution_loops(loops);
  add_transpose_loops(loops);
  add_optimizer_loops(loops);
  add_random_loops(loops);
}

}  // namespace retape::cpu_backend::RETAPE_ISA
