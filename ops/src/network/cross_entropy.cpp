#include "families.h"
#include "retape/core/make.h"
#include "retape/kernels/network.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

/// For logits of (rows, classes). Its second result is how many rows count.
struct CrossEntropy {
  static constexpr const char* name = "cross_entropy";
  static constexpr int statistics = 1;
  int64_t ignore_index;
  Reduction reduction;

  TensorList forward(const Tensor& logits, const Tensor& target) const {
    const kernels::ClassScores inputs = scores(logits, target);
    Tensor losses = empty(target.shape(), inputs.logits.options());
    Tensor count = empty({}, inputs.logits.options());
    if (target.numel() > 0) {
      kernels::cross_entropy.on(logits)(losses, count, inputs);
    } else {
      count.zero_();
    }
    if (reduction != Reduction::none) losses = losses.sum();
    if (reduction == Reduction::mean) losses.div_(count);
    return {losses.to(logits.dtype()), std::move(count)};
  }
  static void save(Saver& saver) {
    saver.input(0);
    saver.input(1);
    saver.output(1);
  }
  TensorList backward(const Context& c) const {
    if (c.recording() || c.input(1).numel() == 0) return {composed(c), Tensor()};
    const kernels::ClassScores inputs = scores(c.input(0), c.input(1));
    Tensor g = c.grad().to(inputs.logits.dtype());
    if (reduction == Reduction::mean) g = g / c.output(1);
    Tensor grad = detail::make_like(inputs.logits, g.dtype());
    kernels::cross_entropy_backward.on(g)(grad, g.expand(inputs.target.shape()), inputs);
    return {std::move(grad), Tensor()};
  }

  Tensor composed(const Context& c) const {
    const Tensor& logits = c.input(0);
    const Tensor target = c.input(1).unsqueeze(1);
    const Tensor counts = target != ignore_index;
    const Tensor chosen = arange(logits.size(1), target.options()) == target;
    const Tensor g = reduction == Reduction::mean ? c.grad() / counts.sum() : c.grad();
    return where(counts, g.unsqueeze(-1), 0) * (logits.softmax(1) - chosen.to(logits.dtype()));
  }

  kernels::ClassScores scores(const Tensor& logits, const Tensor& target) const {
    return {logits.contiguous().to(detail::widened(logits.dtype())), target.contiguous(),
            ignore_index};
  }
};

}  // namespace

Tensor cross_entropy(const Tensor& input, const Tensor& target,
                     const CrossEntropyOptions& options) {
  RETAPE_CHECK(input.is_floating_point(), DTypeError,
               "cross_entropy: expected floating-point logits, got {}", input.dtype());
  RETAPE_CHECK(target.dtype() == int64 || target.dtype() == uint8, DTypeError,
               "cross_entropy: the target holds class numbers as int64, got {}", target.dtype());
  RETAPE_CHECK(input.dim() > 0, ShapeError, "cross_entropy: the logits need a dim of classes");
  const int64_t class_dim = input.dim() > 1 ? 1 : 0;
  Shape expected = input.shape();
  expected.erase(class_dim);
  RETAPE_CHECK(target.shape() == expected, ShapeError,
               "cross_entropy: logits of shape {} need a target of shape {}, got {}", input.shape(),
               expected, target.shape());
  RETAPE_CHECK(input.size(class_dim) > 0 || target.numel() == 0, ShapeError,
               "cross_entropy: logits of shape {} have no classes", input.shape());

  const CrossEntropy op{options.ignore_index, options.reduction};
  if (input.dim() == 2) return call(op, input, target.to(int64));
  const Tensor classes_last = input.unsqueeze(-1).transpose(class_dim, -1);
  const Tensor loss = call(op, classes_last.flatten(0, -2), target.flatten().to(int64));
  return options.reduction == Reduction::none ? loss.view(expected) : loss;
}

void detail::register_cross_entropy_ops() { OpFamily("losses").add<CrossEntropy>(); }

}  // namespace retape
