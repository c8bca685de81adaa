#pragma once

#include "loops.h"
#include "vector/vec.h"

// Each file in this folder adds its own loops.

namespace retape::cpu_backend::RETAPE_ISA {

void add_fold_loops(VectorLoops& loops);
void add_cast_loops(VectorLoops& loops);
void add_half_loops(VectorLoops& loops);
void add_norm_loops(VectorLoops& loops);
void add_attention_loops(VectorLoops& loops);
void add_row_loops(VectorLoops& loops);
void add_pooling_loops(VectorLoops& loops);
void add_product_loops(VectorLoops& loops);
void add_matrix_product_loops(VectorLoops& loops);
void add_convolution_loops(VectorLoops& loops);
void add_transpose_loops(VectorLoops& loops);
void add_optimizer_loops(VectorLoops& loops);
void add_random_loops(VectorLoops& loops);

}  // namespace retape::cpu_backend::RETAPE_ISA
