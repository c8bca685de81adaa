// Minus the log-likelihood of a target under a distribution that the input describes.

#include <cmath>
#include <numbers>

#include "families.h"
#include "loss/loss_op.h"
#include "loss/pairing.h"
#include "pointwise/pointwise.h"
#include "retape/ops/check_values.h"

namespace retape {
namespace {

double half_log_two_pi() { return std::log(2 * std::numbers::pi) / 2; }

struct GaussianNllLossCall {
  static constexpr const char* name = "gaussian_nll_loss";

  static Tensor aligned(const Tensor& var, const Tensor& input) {
    const bool is_per_row =
        var.dim() == input.dim() - 1 && var.shape() == input.shape().sublist(0, var.dim());
    if (is_per_row) return var.unsqueeze(-1);
    RETAPE_CHECK(var.dim() == 0 || (var.dim() == input.dim() &&
                                    detail::broadcasts_to(var.shape(), input.shape())),
                 ShapeError,
                 "{}: var must have the input's shape {}, perhaps with sizes of 1 or without its "
                 "last dim, got {}",
                 name, input.shape(), var.shape());
    return var;
  }

  static Tensor compute(const Tensor& input, const Tensor& target, const Tensor& var,
                        const GaussianNllLossOptions& options) {
    detail::check_reduction(name, options.reduction);
    const DType of_gaps = result_type(input, target);
    RETAPE_CHECK(var.is_floating_point() && of_gaps != bool_ && !is_complex(of_gaps), DTypeError,
                 "{}: expected real operands and a floating-point var, got {}, {} and {}", name,
                 input.dtype(), target.dtype(), var.dtype());
    RETAPE_CHECK(options.eps >= 0, ValueError, "{}: eps cannot be negative, got {}", name,
                 options.eps);
    detail::check_pairing(name, input, target);
    const detail::LossPrecision wide(promote_types(of_gaps, result_type(input, var)));
    const Tensor given = wide(aligned(var, input));
    detail::check_values((given < 0).logical_not_(), "gaussian_nll_loss: var cannot be negative");
    const Tensor variance = given + (options.eps - given.detach()).relu_();
    const Tensor gap = wide(input) - wide(target);
    const Tensor losses = variance.log().addcmul(gap, gap / variance).mul_(0.5);
    return wide.reduced(options.full ? losses + half_log_two_pi() : losses, options.reduction);
  }
};

struct PoissonNllLossCall {
  static constexpr const char* name = "poisson_nll_loss";

  static Tensor stirling_term(const Tensor& count) {
    const Tensor is_small = count <= 1;
    const Tensor n = where(is_small, 1, count);
    return where(is_small, 0, (n + 0.5) * n.log() - n + half_log_two_pi());
  }

  /// `count * log(rate)`, which is 0 for a count of 0 even if the rate is 0.
  static Tensor counted_log(const Tensor& x, const Tensor& count,
                            const PoissonNllLossOptions& options) {
    if (x.is_complex()) return count * (options.log_input ? x : (x + options.eps).log());
    return options.log_input ? detail::apply<pointwise::WeightedLoss>(x, count)
                             : xlogy(count, x + options.eps);
  }

  static Tensor compute(const Tensor& input, const Tensor& target,
                        const PoissonNllLossOptions& options) {
    detail::check_reduction(name, options.reduction);
    const DType dtype = result_type(input, target);
    RETAPE_CHECK(dtype != bool_ && !(options.full && is_complex(dtype)), DTypeError,
                 "{}: it is not defined for {}; convert the operands with to()", name, dtype);
    detail::check_pairing(name, input, target);
    const detail::LossPrecision wide(dtype);
    const Tensor x = wide(input);
    const Tensor count = wide(target);
    const Tensor losses = (options.log_input ? x.exp() : x) - counted_log(x, count, options);
    return wide.reduced(options.full ? losses + stirling_term(count) : losses, options.reduction);
  }
};

}  // namespace

Tensor gaussian_nll_loss(const Tensor& input, const Tensor& target, const Operand& var,
                         const GaussianNllLossOptions& options) {
  const Tensor variance = var->impl().is_number ? input.new_full({}, var->item()) : *var;
  return detail::call_loss<GaussianNllLossCall>(input, target, variance, options);
}

Tensor poisson_nll_loss(const Tensor& input, const Tensor& target,
                        const PoissonNllLossOptions& options) {
  return detail::call_loss<PoissonNllLossCall>(input, target, options);
}

void detail::register_likelihood_loss_ops() {
  OpFamily("losses").add_composites({"gaussian_nll_loss", "poisson_nll_loss"});
}

}  // namespace retape
