// Losses over scores for classes: cross_entropy and nll_loss.

#include <cmath>
#include <utility>

#include "families.h"
#include "indexing/selection.h"
#include "loss/loss_op.h"
#include "loss/loss_reduction.h"
#include "retape/core/make.h"
#include "retape/kernels/network.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "shapes_fit.h"

namespace retape {
namespace {

using detail::widened;

int64_t class_dim(const Tensor& input) { return input.dim() > 1 ? 1 : 0; }

/// Each row's class as a column, with 0 in place of those that are ignored.
struct ClassLabels {
  ClassLabels(const Tensor& target, int64_t ignore_index)
      : is_counted(target.unsqueeze(1) != ignore_index),
        classes(where(is_counted, target.unsqueeze(1), 0)) {}

  /// Of a matrix with a row for each label.
  static detail::Selection selection(const char* op) {
    return detail::Selection::elements(op, 2, 1);
  }
  Tensor pick(const char* op, const Tensor& rows) const {
    return detail::take(selection(op), rows, InputList(classes));
  }
  Tensor pick_weights(const char* op, const Tensor& weight) const {
    return pick(op, weight.expand({classes.size(0), weight.size(0)}));
  }

  Tensor is_counted;
  Tensor classes;
};

/// The base of ops on scores of (rows, classes), a target of (rows) and maybe the classes' weights.
/// Their second result is the total weight of the rows, by which a mean divides.
struct ClassLoss {
  static constexpr int statistics = 1;
  static constexpr unsigned optional_inputs = 0b100;
  int64_t ignore_index;
  Reduction reduction;
  bool weighted;

  static Tensor wide_weight(const char* op, const Tensor& weight, DType dtype) {
    if (!weight.defined()) return {};
    RETAPE_CHECK(widened(weight.dtype()) == widened(dtype), DTypeError,
                 "{}: the input is {}, but the weight is {}; convert it with to()", op, dtype,
                 weight.dtype());
    return weight.contiguous().to(widened(dtype));
  }
  Tensor saved_weight(const Context& c) const {
    return weighted ? wide_weight("", c.input(2), c.dtype(0)) : Tensor();
  }
  TensorList results(Tensor losses, const Tensor& total_weight, DType dtype) const {
    if (reduction != Reduction::none) losses = losses.sum();
    if (reduction == Reduction::mean) losses.div_(total_weight);
    return {losses.to(dtype), total_weight};
  }
  static void save_labels(Saver& saver) {
    saver.input(1);
    saver.input(2);
    saver.output(1);
  }
  /// The total weight of the rows in each sample of a batched call, whose target is `target`.
  Tensor total_weights(const char* op, const BatchContext& b, const Tensor& target,
                       DType dtype) const {
    const ClassLabels labels(target, ignore_index);
    const Tensor weights =
        weighted ? where(labels.is_counted,
                         labels.pick_weights(op, wide_weight(op, b.input(2), dtype)), 0)
                 : labels.is_counted.to(widened(dtype));
    return b.unfolded(weights.detach()).sum({1, 2});
  }

  /// The batching rule: the rows of all samples go through the op together, and are reduced later.
  template <class Op>
  static TensorList batch_of(Op op, const BatchContext& b) {
    if (b.is_batched(2)) return {};
    const Reduction wanted = std::exchange(op.reduction, Reduction::none);
    const DType dtype = b.sample(0).dtype();
    const Tensor target = b.folded(1);
    Tensor losses = b.unfolded(call(op, b.folded(0).to(widened(dtype)), target, b.input(2)));
    const Tensor totals = op.total_weights(Op::name, b, target, dtype);
    if (wanted != Reduction::none) losses = losses.sum(1);
    return {(wanted == Reduction::mean ? losses / totals : losses).to(dtype), totals};
  }

  static void check_constant_weight(const char* op, const TangentContext& t) {
    RETAPE_CHECK(!t.has(2), AutogradError,
                 "{}: it has no derivative in the weight; detach that to treat it as a constant",
                 op);
  }

  /// The gradient of each row's loss, or one that all share.
  Tensor row_gradient(const Context& c) const {
    const Tensor g = c.grad().to(widened(c.dtype(0)));
    return reduction == Reduction::mean ? g / c.output(1) : g;
  }
};

struct NllLoss : ClassLoss {
  static constexpr const char* name = "nll_loss";

  TensorList forward(const Tensor& input, const Tensor& target, const Tensor& weight) const {
    const ClassLabels labels(target, ignore_index);
    const Tensor losses = labels.pick(name, input).to(widened(input.dtype())).neg_();
    Tensor weights = labels.is_counted.to(losses.dtype());
    if (weight.defined()) {
      weights = labels.pick_weights(name, wide_weight(name, weight, input.dtype()));
      losses.mul_(weights);
      weights = where(labels.is_counted, weights, 0);
    }
    return results(where(weights == 0, 0, losses).squeeze(1), weights.sum(), input.dtype());
  }
  static void save(Saver& saver) { save_labels(saver); }
  TensorList backward(const Context& c) const {
    const ClassLabels labels(c.input(1), ignore_index);
    Tensor g = -row_gradient(c).unsqueeze(-1);
    if (weighted) g = g * labels.pick_weights(name, saved_weight(c));
    Tensor grad = g.new_zeros(c.shape(0));
    detail::put_(ClassLabels::selection(name), grad, InputList(labels.classes),
                 where(labels.is_counted, g, 0), true);
    return {std::move(grad), Tensor(), Tensor()};
  }
  TensorList tangent(const TangentContext& t) const {
    check_constant_weight(name, t);
    return call(*this, t.of(), t.input(1), t.input(2));
  }
  TensorList batch(const BatchContext& b) const { return batch_of(*this, b); }
};

/// The gradient of a cross-entropy in recorded ops. The softmax of an idle row may be NaN.
Tensor logits_gradient(const Tensor& logits, const Tensor& shares, const Tensor& is_idle,
                       const Tensor& grad) {
  const Tensor total = shares.sum(1, {.keepdim = true});
  const Tensor slopes = logits.masked_fill(is_idle, 0).softmax(1) * total - shares;
  return where(is_idle, 0, grad.unsqueeze(-1)) * slopes;
}

struct CrossEntropy : ClassLoss {
  static constexpr const char* name = "cross_entropy";
  double label_smoothing;

  TensorList forward(const Tensor& logits, const Tensor& target, const Tensor& weight) const {
    detail::check_shapes_fit(name, logits.size(0) == target.numel() &&
                                       (!weight.defined() || weight.numel() == logits.size(1)));
    const kernels::ClassScores inputs =
        scores(logits, target, wide_weight(name, weight, logits.dtype()));
    const Tensor losses = empty(target.shape(), inputs.logits.options());
    const Tensor total_weight = empty({}, inputs.logits.options());
    if (target.numel() > 0) {
      kernels::cross_entropy.on(logits)(losses, total_weight, inputs);
    } else {
      total_weight.zero_();
    }
    return results(losses, total_weight, logits.dtype());
  }
  static void save(Saver& saver) {
    saver.input(0);
    save_labels(saver);
  }
  TensorList backward(const Context& c) const {
    if (c.recording() || c.input(1).numel() == 0)
      return {composed(c, row_gradient(c)), Tensor(), Tensor()};
    const kernels::ClassScores inputs = scores(c.input(0), c.input(1), saved_weight(c));
    const Tensor g = row_gradient(c);
    Tensor grad = detail::make_like(inputs.logits, g.dtype());
    kernels::cross_entropy_backward.on(g)(grad, g.expand(inputs.target.shape()), inputs);
    return {std::move(grad), Tensor(), Tensor()};
  }

  TensorList tangent(const TangentContext& t) const {
    check_constant_weight(name, t);
    const Tensor step = t.of().to(widened(t.of().dtype()));
    Tensor rows = (composed(t, step.new_ones({})) * step).sum(1);
    if (reduction == Reduction::none) return rows;
    return reduction == Reduction::mean ? rows.sum() / t.output(1) : rows.sum();
  }
  TensorList batch(const BatchContext& b) const { return batch_of(*this, b); }

  /// The gradient of the logits, given that of each row. `c` is a Context or a TangentContext.
  Tensor composed(const auto& c, const Tensor& grad) const {
    const Tensor logits = c.input(0).to(widened(c.input(0).dtype()));
    const Tensor target = c.input(1).unsqueeze(1);
    const Tensor chosen = (arange(logits.size(1), target.options()) == target).to(logits.dtype());
    Tensor shares = smoothed(chosen, label_smoothing);
    if (weighted) shares = shares * wide_weight(name, c.input(2), logits.dtype());
    const Tensor is_idle = (target == ignore_index) | (shares == 0).all(1, {.keepdim = true});
    return logits_gradient(logits, shares, is_idle, grad);
  }

  static Tensor smoothed(const Tensor& probabilities, double by) {
    if (by == 0) return probabilities;
    const auto classes = static_cast<double>(probabilities.size(class_dim(probabilities)));
    return probabilities * (1 - by) + by / classes;
  }

  kernels::ClassScores scores(const Tensor& logits, const Tensor& target, Tensor weight) const {
    return {logits.contiguous().to(widened(logits.dtype())),
            target.contiguous(),
            std::move(weight),
            ignore_index,
            1 - label_smoothing,
            label_smoothing / static_cast<double>(logits.size(1))};
  }
};

/// Each row's loss, for logits and shares of (rows, classes) in one dtype of 32 or 64 bits. A class
/// with a logit of minus infinity and no share adds nothing, even if all of a row's are like that.
struct SoftCrossEntropy {
  static constexpr const char* name = "soft_cross_entropy";
  static constexpr Batching batching = Batching::folded;

  static Tensor forward(const Tensor& logits, const Tensor& shares) {
    detail::check_shapes_fit(name, logits.shape() == shares.shape());
    if (logits.numel() == 0) return logits.new_zeros(logits.size(0));
    Tensor losses = logits.new_empty(logits.size(0));
    kernels::cross_entropy.on(logits)(losses, logits.new_empty({}), scores(logits, shares));
    return losses;
  }
  static void save(Saver& saver) {
    saver.input(0);
    saver.input(1);
  }
  static TensorList backward(const Context& c) {
    const Tensor& logits = c.input(0);
    const Tensor& shares = c.input(1);
    if (!c.recording() && !c.wants(1) && logits.numel() > 0) {
      const kernels::ClassScores inputs = scores(logits, shares);
      Tensor grad = detail::make_like(inputs.logits, logits.dtype());
      kernels::cross_entropy_backward.on(grad)(grad, c.grad(), inputs);
      return {std::move(grad), Tensor()};
    }
    const Tensor is_masked = (logits == -HUGE_VAL) & (shares == 0);
    const Tensor is_idle = is_masked.all(1, {.keepdim = true});
    Tensor for_shares;
    if (c.wants(1)) {
      const Tensor logs = logits.masked_fill(is_idle, 0).log_softmax(1).masked_fill(is_masked, 0);
      for_shares = -c.grad().unsqueeze(-1) * logs;
    }
    return {c.wants(0) ? logits_gradient(logits, shares, is_idle, c.grad()) : Tensor(), for_shares};
  }

  /// The shares stand in as each row's weights, and no class is singled out.
  static kernels::ClassScores scores(const Tensor& logits, const Tensor& shares) {
    return {.logits = logits.contiguous(),
            .target = logits.new_zeros(logits.size(0), {.dtype = int64}),
            .weight = shares.contiguous(),
            .ignore_index = -1,
            .target_share = 0,
            .share_per_class = 1};
  }
};

/// A matrix with a column for each class.
Tensor by_rows(const Tensor& x) {
  if (x.dim() == 2) return x;
  return x.unsqueeze(-1).transpose(class_dim(x), -1).flatten(0, -2);
}

void check_scores(const char* op, const Tensor& input, const Tensor& weight, Reduction reduction) {
  detail::check_reduction(op, reduction);
  RETAPE_CHECK(input.is_floating_point(), DTypeError, "{}: expected floating-point scores, got {}",
               op, input.dtype());
  RETAPE_CHECK(input.dim() > 0, ShapeError, "{}: the input needs a dim of classes", op);
  const int64_t classes = input.size(class_dim(input));
  RETAPE_CHECK(!weight.defined() || weight.shape() == Shape(classes), ShapeError,
               "{}: expected one weight for each of {} classes, got shape {}", op, classes,
               weight.shape());
}

/// Runs a ClassLoss on an input of any rank.
template <class Op>
Tensor loss_for_class_targets(const Op& op, const Tensor& input, const Tensor& target,
                              const Tensor& weight) {
  RETAPE_CHECK(target.dtype() == int64 || target.dtype() == uint8, DTypeError,
               "{}: the target holds class numbers as int64, got {}", Op::name, target.dtype());
  Shape expected = input.shape();
  expected.erase(class_dim(input));
  RETAPE_CHECK(target.shape() == expected || (expected.empty() && target.shape() == Shape(1)),
               ShapeError, "{}: scores of shape {} need a target of shape {}, got {}", Op::name,
               input.shape(), expected, target.shape());
  RETAPE_CHECK(input.size(class_dim(input)) > 0 || target.numel() == 0, ShapeError,
               "{}: scores of shape {} have no classes", Op::name, input.shape());
  RETAPE_CHECK(!op.weighted || !weight.requires_grad() || !is_grad_enabled(), AutogradError,
               "{}: it has no derivative in the weight; detach that to treat it as a constant",
               Op::name);

  if (input.dim() == 2) return call(op, input, target.to(int64), weight);
  const Tensor loss = call(op, by_rows(input), target.flatten().to(int64), weight);
  return op.reduction == Reduction::none ? loss.view(expected) : loss;
}

Tensor loss_for_probability_targets(const Tensor& input, const Tensor& target,
                                    const CrossEntropyOptions& options) {
  RETAPE_CHECK(options.ignore_index < 0, ValueError,
               "cross_entropy: ignore_index needs class numbers as the target, not probabilities");
  const int64_t dim = class_dim(input);
  DType dtype = promote_types(input.dtype(), target.dtype());
  Tensor shares = CrossEntropy::smoothed(target.to(widened(dtype)), options.label_smoothing);
  if (options.weight.defined()) {
    Shape along_classes = Shape::filled(input.dim(), 1);
    along_classes[dim] = input.size(dim);
    shares = shares * options.weight.view(along_classes);
    dtype = promote_types(dtype, options.weight.dtype());
  }
  const DType wide = widened(dtype);
  RETAPE_CHECK(is_floating_point(wide), DTypeError,
               "cross_entropy: the weight must be real, got {}", dtype);
  const Tensor losses = call(SoftCrossEntropy(), by_rows(input.to(wide)), by_rows(shares.to(wide)));
  if (options.reduction != Reduction::none) {
    return detail::reduce_losses(losses, options.reduction).to(dtype);
  }
  Shape shape = input.shape();
  shape.erase(dim);
  return losses.view(shape).to(dtype);
}

struct CrossEntropyCall {
  static constexpr const char* name = "cross_entropy";

  static Tensor compute(const Tensor& input, const Tensor& target,
                        const CrossEntropyOptions& options) {
    const auto& [weight, ignore_index, reduction, smoothing] = options;
    check_scores(CrossEntropy::name, input, weight, reduction);
    RETAPE_CHECK(smoothing >= 0 && smoothing <= 1, ValueError,
                 "cross_entropy: label_smoothing must lie between 0 and 1, got {}", smoothing);
    if (target.is_floating_point() && target.shape() == input.shape()) {
      return loss_for_probability_targets(input, target, options);
    }
    const CrossEntropy op{{ignore_index, reduction, weight.defined()}, smoothing};
    return loss_for_class_targets(op, input, target, weight);
  }
};

struct NllLossCall {
  static constexpr const char* name = "nll_loss";

  static Tensor compute(const Tensor& input, const Tensor& target, const NllLossOptions& options) {
    const auto& [weight, ignore_index, reduction] = options;
    check_scores(NllLoss::name, input, weight, reduction);
    const NllLoss op{{ignore_index, reduction, weight.defined()}};
    return loss_for_class_targets(op, input, target, weight);
  }
};

}  // namespace

Tensor cross_entropy(const Tensor& input, const Tensor& target,
                     const CrossEntropyOptions& options) {
  return detail::call_loss<CrossEntropyCall>(input, target, options);
}

Tensor nll_loss(const Tensor& input, const Tensor& target, const NllLossOptions& options) {
  return detail::call_loss<NllLossCall>(input, target, options);
}

void detail::register_class_loss_ops() {
  OpFamily("losses").add<CrossEntropy, SoftCrossEntropy, NllLoss>();
}

}  // namespace retape
