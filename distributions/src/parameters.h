#pragma once

#include <limits>
#include <string_view>
#include <utility>

#include "retape/tensor.h"

// What the families share: reading parameters, checking elements and building shapes.

namespace retape::detail {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
inline constexpr double log_sqrt_two_pi = 0.91893853320467274178;

/// Two parameters in one floating-point dtype. A plain number goes to the other's device.
std::pair<Tensor, Tensor> as_floats(std::string_view family, const Tensor& a, const Tensor& b);
Tensor as_floats(std::string_view family, const Tensor& parameter);

/// The same, in the shape that they broadcast to.
std::pair<Tensor, Tensor> as_batch(std::string_view family, const Tensor& a, const Tensor& b);

/// The one that is defined.
Tensor probs_or_logits(std::string_view family, const Tensor& probs, const Tensor& logits);

/// Throws ValueError with the first of `values` at which `holds` is false.
void require(std::string_view family, std::string_view rule, const Tensor& holds,
             const Tensor& values);

/// Throws ValueError unless the parameter of this name is positive, or is a number, everywhere.
void require_positive(std::string_view family, std::string_view name, const Tensor& parameter);
void require_number(std::string_view family, std::string_view name, const Tensor& parameter);

double epsilon(DType dtype);
/// The least number that has all the digits of the dtype.
double least_normal(DType dtype);

/// The constants `moved`, with the derivatives of `x`.
Tensor moved_to(const Tensor& x, const Tensor& moved);

/// The sum over the last `count` dims, which may be none.
Tensor sum_of_last(const Tensor& x, int64_t count);

/// Exponentially distributed with rate 1, in the dtype and on the device of `model`.
Tensor exponential_noise(const Tensor& model, const Shape& shape, const GeneratorOptions& options);

/// Clamped to one epsilon inside 0 and 1, so that logarithms are finite.
Tensor clamp_probs(const Tensor& probs);

/// The next lower number of the dtype.
Tensor just_below(const Tensor& x);

/// `outcomes` along a first dim, before the dims of the batch.
Tensor across_batch(const Tensor& outcomes, const Shape& batch_shape, bool expand);

inline Shape joined(Shape front, const Shape& back) {
  front.append(back.begin(), back.end());
  return front;
}

}  // namespace retape::detail
