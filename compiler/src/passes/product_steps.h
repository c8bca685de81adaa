#pragma once

#include <optional>
#include <string>

#include "program/program.h"
#include "retape/kernels/fused_product.h"

// What the passes over products share.

namespace retape::compiler {

/// Empty unless the step is a call of `gemm` that its backend might prepare. Its operands are the
/// result, `a`, `b` and perhaps the bias.
std::optional<kernels::Product> product_of(const Program& program, const Step& step);

/// Packs each `b` that several products read between two writes, just before the first of them.
/// Their operand is then a new buffer, and fuse_products must prepare them.
void pack_shared_weights(Program& program);

/// Makes `step` run the work on these operands, and on a new temporary if it needs a block.
void fuse_into(Program& program, Step& step, kernels::FusedWithBlock fused, std::string text,
               detail::SmallVector<Operand, 3> operands);

/// Removes the steps that have been reset because another does their work.
void drop_emptied_steps(Program& program);

/// Whether the layout has no gaps, and its last dim is the innermost.
bool is_row_major(const Layout& layout);

}  // namespace retape::compiler
