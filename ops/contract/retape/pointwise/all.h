#pragma once

#include "activation.h"
#include "arithmetic.h"
#include "comparison.h"
#include "unary.h"

namespace retape::pointwise {

/// Backends and the registry fold over this list, and a function's place in it is its number.
using All = decltype(Unary() + Arithmetic() + Comparison() + Activation());

/// The functions that a reduction can fold with.
using Folds = List<Add>;

}  // namespace retape::pointwise
