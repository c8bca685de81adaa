#pragma once

#include "program/program.h"

// A walk visits the elements of a layout in row-major order. Its sizes have the innermost first.

namespace retape::compiler {

/// Splits the dims of a walk wherever `layout` starts a new one. Returns false and changes nothing
/// if that cannot be done, as for [2, 3] and [3, 2].
bool split_walk(Shape& sizes, const Layout& layout);

/// The strides of a layout along a walk that has been split for it.
Strides strides_along(const Shape& sizes, const Layout& layout);

/// Whether two operands in one buffer meet the same element at each step of a walk.
bool are_same_elements(const Program& program, const Operand& a, const Operand& b);

/// Whether two operands in one buffer certainly share no byte, as two blocks of rows or of columns.
bool are_apart(const Program& program, const Operand& a, const Operand& b);

}  // namespace retape::compiler
