// Losses that compare each element of the input with its own target.

#include "families.h"
#include "loss/loss_op.h"
#include "loss/loss_reduction.h"
#include "loss/pairing.h"
#include "pointwise/pointwise.h"
#include "retape/core/layout.h"
#include "retape/ops/check_values.h"

namespace retape {
namespace {

using detail::apply;
using detail::check_pairing;
using detail::check_reduction;
using detail::reduce_losses;

void check_floats(const char* op, const Tensor& input, const Tensor& target) {
  RETAPE_CHECK(input.is_floating_point() && target.is_floating_point(), DTypeError,
               "{}: expected a floating-point input and target, got {} and {}", op, input.dtype(),
               target.dtype());
}

Tensor weighted(const char* op, const Tensor& losses, const Tensor& input, const Tensor& weight) {
  if (!weight.defined()) return losses;
  RETAPE_CHECK(weight.shape() == input.shape(), ShapeError,
               "{}: the weight must have the input's shape {}, got {}", op, input.shape(),
               weight.shape());
  return apply<pointwise::WeightedLoss>(losses, weight);
}

/// Here a mean divides by the sum of the weights.
Tensor weighted_average(const char* op, const Tensor& losses, const Tensor& input,
                        const LossOptions& options) {
  check_reduction(op, options.reduction);
  const Tensor terms = weighted(op, losses, input, options.weight);
  if (!options.weight.defined() || options.reduction != Reduction::mean) {
    return reduce_losses(terms, options.reduction);
  }
  const ReduceOptions wide{.dtype = detail::widened(terms.dtype())};
  const Tensor mean = terms.sum({}, wide) / options.weight.sum({}, wide);
  return terms.is_floating_point() ? mean.to(terms.dtype()) : mean;
}

void check_binary(const char* op, const Tensor& input, const Tensor& target, Reduction reduction) {
  check_reduction(op, reduction);
  check_floats(op, input, target);
  RETAPE_CHECK(input.shape() == target.shape(), ShapeError,
               "{}: the target must have the input's shape {}, got {}", op, input.shape(),
               target.shape());
}

/// A weight that changes neither the shape nor the dtype of the losses.
Tensor as_factor(const char* op, const Tensor& weight, const Shape& shape, DType dtype) {
  RETAPE_CHECK(detail::broadcasts_to(weight.shape(), shape), ShapeError,
               "{}: a weight of shape {} does not broadcast to the input's shape {}", op,
               weight.shape(), shape);
  RETAPE_CHECK(!weight.is_complex(), DTypeError, "{}: a weight cannot be {}", op, weight.dtype());
  return weight.to(dtype);
}

Tensor scaled(const char* op, const Tensor& losses, const Tensor& weight) {
  if (!weight.defined()) return losses;
  return apply<pointwise::WeightedLoss>(losses,
                                        as_factor(op, weight, losses.shape(), losses.dtype()));
}

void check_probabilities(const char* what, const Tensor& x) {
  const char* complaint = "binary_cross_entropy: the input and target must lie between 0 and 1";
  detail::check_values((x >= 0) & (x <= 1), complaint, [&] {
    const Tensor values = x.detach();
    detail::fail<ValueError>(
        "binary_cross_entropy: the {} must lie between 0 and 1, but runs from {} to {}", what,
        values.amin().item<double>(), values.amax().item<double>());
  });
}

struct MseLossCall {
  static constexpr const char* name = "mse_loss";

  static Tensor compute(const Tensor& input, const Tensor& target, const LossOptions& options) {
    check_pairing("mse_loss", input, target);
    const DType dtype = result_type(input, target);
    // One square can overflow float16 although the mean does not.
    const bool widens = dtype == float16 && options.reduction == Reduction::mean;
    const Tensor squares = widens ? apply<pointwise::MseLoss>(input.to(float32), target.to(float32))
                                  : apply<pointwise::MseLoss>(input, target);
    Tensor loss = weighted_average("mse_loss", squares, input, options);
    if (!widens) return loss;
    return loss.to(options.weight.defined() ? promote_types(dtype, options.weight.dtype()) : dtype);
  }
};

struct L1LossCall {
  static constexpr const char* name = "l1_loss";

  static Tensor compute(const Tensor& input, const Tensor& target, const LossOptions& options) {
    const DType dtype = result_type(input, target);
    const bool averages = options.reduction == Reduction::mean && !options.weight.defined();
    RETAPE_CHECK(averages ? is_inexact(dtype) : dtype != bool_, DTypeError,
                 "{}: it is not defined for {}; convert the operands with to()", name, dtype);
    check_pairing(name, input, target);
    return weighted_average(name, (input - target).abs(), input, options);
  }
};

struct SmoothL1LossCall {
  static constexpr const char* name = "smooth_l1_loss";

  static Tensor compute(const Tensor& input, const Tensor& target,
                        const SmoothL1LossOptions& options) {
    check_reduction(name, options.reduction);
    RETAPE_CHECK(options.beta >= 0, ValueError, "{}: beta cannot be negative, got {}", name,
                 options.beta);
    check_pairing(name, input, target);
    const Tensor losses =
        options.beta == 0 ? (input - target).abs()
                          : apply<pointwise::SmoothL1Loss>(input, target, *Operand(options.beta));
    return reduce_losses(losses, options.reduction);
  }
};

struct HuberLossCall {
  static constexpr const char* name = "huber_loss";

  static Tensor compute(const Tensor& input, const Tensor& target,
                        const HuberLossOptions& options) {
    check_reduction(name, options.reduction);
    RETAPE_CHECK(options.delta > 0, ValueError, "{}: delta must be positive, got {}", name,
                 options.delta);
    check_pairing(name, input, target);
    const Tensor losses = apply<pointwise::HuberLoss>(input, target, *Operand(options.delta));
    return reduce_losses(weighted(name, losses, input, options.weight), options.reduction);
  }
};

struct BinaryCrossEntropyCall {
  static constexpr const char* name = "binary_cross_entropy";

  static Tensor compute(const Tensor& input, const Tensor& target,
                        const BinaryCrossEntropyOptions& options) {
    check_binary(name, input, target, options.reduction);
    check_probabilities("input", input);
    check_probabilities("target", target);
    const Tensor losses = apply<pointwise::BinaryCrossEntropy>(input, target);
    return reduce_losses(scaled(name, losses, options.weight), options.reduction);
  }
};

struct BinaryCrossEntropyWithLogitsCall {
  static constexpr const char* name = "binary_cross_entropy_with_logits";

  static Tensor compute(const Tensor& input, const Tensor& target,
                        const BinaryCrossEntropyWithLogitsOptions& options) {
    check_binary(name, input, target, options.reduction);
    const Tensor pos_weight =
        options.pos_weight.defined()
            ? as_factor(name, options.pos_weight, input.shape(), result_type(input, target))
            : *Operand(1.0);
    const Tensor losses = apply<pointwise::BinaryCrossEntropyWithLogits>(input, target, pos_weight);
    return reduce_losses(scaled(name, losses, options.weight), options.reduction);
  }
};

struct KlDivCall {
  static constexpr const char* name = "kl_div";

  static Tensor compute(const Tensor& input, const Tensor& target, const KlDivOptions& options) {
    check_floats("kl_div", input, target);
    check_pairing("kl_div", input, target);
    const DType dtype = result_type(input, target);
    const Tensor x = input.to(detail::widened(dtype));
    const Tensor t = target.to(x.dtype());
    const Tensor losses =
        options.log_target ? apply<pointwise::KlDivOfLogs>(x, t) : apply<pointwise::KlDiv>(x, t);
    if (options.reduction != Reduction::batchmean) {
      return reduce_losses(losses, options.reduction).to(dtype);
    }
    return (losses.sum() / (input.dim() > 0 ? input.size(0) : 1)).to(dtype);
  }
};

}  // namespace

Tensor mse_loss(const Tensor& input, const Tensor& target, const LossOptions& options) {
  return detail::call_loss<MseLossCall>(input, target, options);
}

Tensor l1_loss(const Tensor& input, const Tensor& target, const LossOptions& options) {
  return detail::call_loss<L1LossCall>(input, target, options);
}

Tensor smooth_l1_loss(const Tensor& input, const Tensor& target,
                      const SmoothL1LossOptions& options) {
  return detail::call_loss<SmoothL1LossCall>(input, target, options);
}

Tensor huber_loss(const Tensor& input, const Tensor& target, const HuberLossOptions& options) {
  return detail::call_loss<HuberLossCall>(input, target, options);
}

Tensor binary_cross_entropy(const Tensor& input, const Tensor& target,
                            const BinaryCrossEntropyOptions& options) {
  return detail::call_loss<BinaryCrossEntropyCall>(input, target, options);
}

Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                        const BinaryCrossEntropyWithLogitsOptions& options) {
  return detail::call_loss<BinaryCrossEntropyWithLogitsCall>(input, target, options);
}

Tensor kl_div(const Tensor& input, const Tensor& target, const KlDivOptions& options) {
  return detail::call_loss<KlDivCall>(input, target, options);
}

void detail::register_element_loss_ops() {
  add_pointwise(OpFamily("losses").add_composites({"l1_loss"}), pointwise::Loss());
}

}  // namespace retape
