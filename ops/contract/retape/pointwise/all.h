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

/// The functions that programs seldom give a few elements, whose code may be small before it is
/// quick.
using Rare =
    decltype(Special() + NormalTails() + RareSpecial() + Bits() + Rounding() +
             List<Atan2, Hypot, Logaddexp, Xlogy, Tan, Asin, Acos, Atan, Sinh, Cosh, Asinh, Acosh,
                  Atanh, Exp2, Log2, Log10, Logit, ClampedLogit, TruncDivide, FloorDivide, Fmod,
                  Remainder, Mish, Selu, Logsigmoid, Glu, KlDiv, KlDivOfLogs, HuberLoss,
                  SmoothL1Loss, BinaryCrossEntropy, Hardsigmoid, Hardswish, Prelu, Angle, Sgn,
                  NanToNum, ClampMinTensor, ClampMaxTensor, ClampTensor, Cube>());

/// The functions that a reduction can fold with.
using Folds = List<Add, Mul, Maximum, Minimum>;

}  // namespace retape::pointwise
