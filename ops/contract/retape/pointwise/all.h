#pragma once

#include "activation.h"
#include "arithmetic.h"
#include "bits.h"
#include "choice.h"
#include "comparison.h"
#include "division.h"
#include "exponential.h"
#include "logic.h"
#include "loss.h"
#include "normal.h"
#include "power.h"
#include "rounding.h"
#include "special.h"
#include "trigonometric.h"
#include "unary.h"

namespace retape::pointwise {

/// Backends and the registry fold over this list, and a function's place in it is its number.
using All =
    decltype(Unary() + Exponential() + Trigonometric() + Special() + Rounding() + Arithmetic() +
             Division() + Power() + Choice() + Comparison() + Logic() + Activation() +
             List<Dropout>() + Loss() + Bits() + NormalTails() + RareSpecial());

/// The functions that a reduction can fold with.
using Folds = List<Add, Mul, Maximum, Minimum>;

}  // namespace retape::pointwise
