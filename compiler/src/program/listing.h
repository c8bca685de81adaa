#pragma once

#include <string>

#include "program/program.h"

// Programs as text.

namespace retape::compiler {

/// The kernel's name, or that of its pointwise function, as in "tanh" or "tanh.d0" for the gradient
/// of its first operand.
std::string name_of(const Step& step);

/// One element in host memory.
std::string element_text(DType dtype, const std::byte* element);

/// One line, such as `t1:float32[64] = mul(in0:float32[64], 0.5)`.
std::string to_string(const Program& program, const Step& step);

std::string to_string(const Attribute& attribute);

/// A line for each step.
std::string to_string(const Program& program);

}  // namespace retape::compiler
