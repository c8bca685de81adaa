#include "families.h"
#include "pointwise/pointwise.h"
#include "retape/core/make.h"
#include "retape/kernels/random.h"

namespace retape {
namespace {

/// 1 for each element, or each channel, that dropout keeps.
struct DropoutMask {
  static constexpr const char* name = "dropout_mask";
  static constexpr bool gives_constants = true;
  static constexpr bool random = true;
  double p;
  bool whole_channels;

  Tensor forward(const Tensor& x) const {
    Shape shape = x.shape();
    for (int64_t d = 2; whole_channels && d < x.dim(); ++d) shape[d] = 1;
    Tensor kept = detail::make_empty(shape, uint8, x.device());
    if (kept.numel() > 0) kernels::random_mask.on(kept)(kept, default_generator(), 1 - p);
    return kept;
  }
  TensorList batch(const BatchContext& b) const {
    return whole_channels ? b.unfolded(call(*this, b.folded(0))) : call(*this, b.batched(0));
  }
};

// The mask is an input of the recorded op, which therefore gives the same result when run again.
Tensor drop(const char* op, const Tensor& input, bool whole_channels,
            const DropoutOptions& options) {
  const double p = options.p;
  RETAPE_CHECK(p >= 0 && p <= 1, ValueError, "{}: p must lie between 0 and 1, got {}", op, p);
  if (!options.training || p == 0 || input.numel() == 0) return input;
  if (p == 1) return options.inplace ? input.mul_(false) : input * false;
  RETAPE_CHECK(input.is_floating_point(), DTypeError,
               "{}: it is not defined for {}; convert the tensor with to()", op, input.dtype());
  const Tensor kept = call(DropoutMask{p, whole_channels}, input);
  const Operand scale(1 / (1 - p));
  if (options.inplace) return detail::apply_in_place<pointwise::Dropout>(input, kept, *scale);
  return detail::apply<pointwise::Dropout>(input, kept, *scale);
}

}  // namespace

Tensor dropout(const Tensor& input, const DropoutOptions& options) {
  return drop("dropout", input, false, options);
}

Tensor dropout2d(const Tensor& input, const DropoutOptions& options) {
  RETAPE_CHECK(input.dim() >= 2 || !options.training, ShapeError,
               "dropout2d: expected an input of (batch, channels, ...), got shape {}",
               input.shape());
  return drop("dropout2d", input, true, options);
}

void detail::register_dropout_ops() {
  OpFamily("layers").add<Pointwise<pointwise::Dropout>, DropoutMask>().add_composites(
      {"dropout2d"});
}

}  // namespace retape
