#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "retape/diagnostics/gradcheck_report.h"
#include "retape/tensor.h"

// A tensor as a row-major list of real numbers, two for each complex element. PyTorch's complex
// gradient, dL/dx + i dL/dy, is then just the gradient by those numbers.

namespace retape::detail {

using Reals = std::vector<double>;

inline bool has_derivatives(const Tensor& tensor) {
  return tensor.defined() && is_inexact(tensor.dtype());
}

/// Zero for a tensor without derivatives.
int64_t real_count(const Tensor& tensor);

Reals to_reals(const Tensor& tensor);
Reals to_reals(const Tensors& tensors);

/// Overwrites a tensor's elements, off the tape.
void write_reals(std::span<const double> reals, const Tensor& into);

/// A new contiguous tensor with the shape, dtype and device of `like`.
Tensor from_reals(std::span<const double> reals, const Tensor& like);

/// Which element, and which part of it, a position in the list is.
GradcheckElement locate_real(const Tensor& tensor, int64_t position);

/// Random weights of either sign, with magnitudes between 0.5 and 1.5, so that no element's error
/// is hidden by a tiny weight.
Reals random_weights(int64_t count, Generator& generator);

double dot(std::span<const double> a, std::span<const double> b);

/// Infinities and NaN are ignored.
double largest_magnitude(const Reals& reals);

/// Where two lists are furthest apart, if that is by more than `atol + rtol * |b|`, or else -1.
/// NaN equals NaN.
int64_t worst_difference(const Reals& a, const Reals& b, double atol, double rtol = 0);

}  // namespace retape::detail
