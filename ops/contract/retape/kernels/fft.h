#pragma once

#include "retape/core/kernel_table.h"

namespace retape::kernels {

/// Writes `scale` times the discrete Fourier transforms along dim 1. Both tensors are contiguous,
/// 3-d, not empty and of one precision. `inverse` makes the exponent positive.
///
/// One of them may be real, with the length n. The other then has the first n / 2 + 1 terms of the
/// spectrum, and the transform is forward from real numbers and inverse to them. The imaginary
/// parts of term 0, and of term n / 2 if n is even, are written as zeros and are not read.
/// A real input may instead have a result with all n terms, as if it were complex.
RETAPE_KERNEL(fourier, void(Out<> result, const Tensor& input, bool inverse, double scale));

}  // namespace retape::kernels
