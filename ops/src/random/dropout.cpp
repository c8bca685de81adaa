#include "families.h"
#include "pointwise/pointwise.h"
#include "retape/core/make.h"
#include "retape/kernels/random.h"

namespace retape {
namespace {

// The mask is an input of the recorded op, which therefore gives the same result when run again.
Tensor drop(const char* op, const Tensor& input, const Shape& mask_shape,
            const DropoutOptions& options) {
  const double p = options.p;
  RETAPE_CHECK(p >= 0 && p <= 1, ValueError, "{}: p must lie between 0 and 1, got {}", op, p);
  if (!options.training || p == 0 || input.numel() == 0) return input;
  if (p == 1) return options.inplace ? input.mul_(false) : input * false;
  RETAPE_CHECK(input.is_floating_point(), DTypeError,
               "{}: it is not defined for {}; convert the tensor with to()", op, input.dtype());
  const Tensor kept = detail::make_empty(mask_shape, uint8, input.device());
  kernels::random_mask.on(kept)(kept, default_generator(), 1 - p);
  const Operand scale(1 / (1 - p));
  if (options.inplace) return detail::apply_in_place<pointwise::Dropout>(input, kept, *scale);
  return detail::apply<pointwise::Dropout>(input, kept, *scale);
}

}  // namespace

Tensor dropout(const Tensor& input, const DropoutOptions& options) {
  return drop("dropout", input, input.shape(), options);
}

Tensor dropout2d(const Tensor& input, const DropoutOptions& options) {
  RETAPE_CHECK(input.dim() >= 2 || !options.training, ShapeError,
               "dropout2d: expected an input of (batch, channels, ...), got shape {}",
               input.shape());
  Shape channels = input.shape();
  for (int64_t d = 2; d < input.dim(); ++d) channels[d] = 1;
  return drop("dropout2d", input, channels, options);
}

void detail::register_dropout_ops() {
  OpFamily("layers").add<Pointwise<pointwise::Dropout>>().add_composites({"dropout2d"});
}

}  // namespace retape
