#include "retape/kernels/embedding.h"

#include <algorithm>

#include "composition.h"
#include "families.h"
#include "indexing/selection.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using detail::Selection;

/// Row i of the result is the sum of the rows of `grad` whose index is i.
Tensor summed_by_index(const Tensor& grad, const Tensor& indices, int64_t rows, bool recording) {
  Tensor sums = grad.new_zeros({rows, grad.size(1)});
  if (recording || grad.is_complex()) return sums.index_add_(0, indices, grad);
  if (grad.numel() > 0 && rows > 0) {
    kernels::embedding_backward.on(grad)(sums, grad.contiguous(), indices.contiguous());
  }
  return sums;
}

struct Embedding {
  static constexpr const char* name = "embedding";
  std::optional<int64_t> padding_idx = {};
  bool scale_grad_by_freq = false;

  static Tensor forward(const Tensor& input, const Tensor& weight) {
    Selection rows{
        .op = name, .follows = Dims::filled(input.dim(), Selection::by_index), .indexed = 0};
    rows.follows.push_back(1);
    const Tensor index = input.unsqueeze(-1);
    return detail::Take{rows}.forward(InputList(weight, index));
  }
  static void save(Saver& saver) { saver.input(0); }
  TensorList backward(const Context& c) const {
    const Shape& shape = c.shape(1);
    const Tensor indices = c.input(0).flatten().to(int64);
    const Tensor g = c.grad().to(detail::widened(c.dtype(1))).reshape({indices.numel(), shape[1]});
    Tensor grad = summed_by_index(g, indices, shape[0], c.recording());
    if (scale_grad_by_freq) {
      const Tensor uses = indices.new_zeros(shape[0]).index_add_(0, indices, ones_like(indices));
      grad = grad / uses.clamp_min(1).unsqueeze(1);
    }
    if (padding_idx) grad.select(0, *padding_idx).zero_();
    return {Tensor(), std::move(grad)};
  }
  TensorList batch(const BatchContext& b) const {
    // The frequencies are those of one sample.
    if (scale_grad_by_freq) return {};
    if (!b.is_batched(1)) return call(*this, b.input(0), b.input(1));
    const Tensor index = b.batched(0).unsqueeze(-1);
    Selection rows{.op = name,
                   .follows = Dims::filled(index.dim(), Selection::by_index),
                   .indexed = 1,
                   .reported = 0};
    rows.follows[0] = 0;
    rows.follows.back() = 2;
    Tensor picked = detail::take(rows, b.input(1), InputList(index));
    if (!padding_idx) return picked;
    const int64_t padding = *padding_idx + (*padding_idx < 0 ? b.sample(1).size(0) : 0);
    return where(index == padding, picked.detach(), picked);
  }
  TensorList tangent(const TangentContext& t) const {
    const Tensor rows = call(*this, t.input(0), t.of(1));
    if (!padding_idx) return rows;
    // The padding row is a constant, as it is to the backward.
    const int64_t padding = *padding_idx + (*padding_idx < 0 ? t.input(1).size(0) : 0);
    return rows.masked_fill(t.input(0).unsqueeze(-1) == padding, 0);
  }
};

void shorten_rows(const Tensor& weight, const Tensor& indices, double max_norm, double norm_type) {
  RETAPE_CHECK(is_inexact(weight.dtype()), DTypeError, "embedding: max_norm is not defined for {}",
               weight.dtype());
  const NoGrad off;
  const Tensor rows =
      call(Embedding(), indices, weight.detach()).to(detail::widened(weight.dtype()));
  const Tensor norms = rows.norm(norm_type, 1, {.keepdim = true});
  const Tensor shortened = where(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows);
  // Repeated indices are harmless, since they write the same values. As in PyTorch, the write is
  // hidden from autograd, which would otherwise refuse it for a parameter.
  weight.detach().index_put_({indices}, shortened.to(weight.dtype()));
}

}  // namespace

Tensor embedding(const Tensor& input, const Tensor& weight, const EmbeddingOptions& options) {
  detail::check_index_dtype("embedding", input);
  RETAPE_CHECK(weight.dim() == 2, ShapeError,
               "embedding: expected a weight of (rows, features), got shape {}", weight.shape());
  RETAPE_CHECK(input.device() == weight.device(), DeviceError,
               "embedding: the operands are on {} and {}; move one of them with to()",
               input.device(), weight.device());
  if (const auto index = options.padding_idx) {
    RETAPE_CHECK(*index >= -weight.size(0) && *index < weight.size(0), IndexError,
                 "embedding: padding_idx {} is out of range for {} rows", *index, weight.size(0));
  }
  if (options.max_norm) shorten_rows(weight, input.flatten(), *options.max_norm, options.norm_type);
  return call(Embedding{options.padding_idx, options.scale_grad_by_freq}, input, weight);
}

Tensor one_hot(const Tensor& input, int64_t num_classes) {
  const auto body = [=](const Tensor& x) -> Tensor {
    RETAPE_CHECK(x.dtype() == int64, DTypeError,
                 "one_hot: the input holds class numbers as int64, got {}", x.dtype());
    RETAPE_CHECK(num_classes > 0 || num_classes == -1, ValueError,
                 "one_hot: num_classes must be positive or -1, got {}", num_classes);
    int64_t classes = num_classes;
    if (classes == -1) {
      RETAPE_CHECK(x.numel() > 0, ValueError, "one_hot: an empty input needs num_classes");
      classes = 1 + std::clamp<int64_t>(x.max().item<int64_t>(), 0, INT64_MAX - 1);
    }
    Shape shape = x.shape();
    shape.push_back(classes);
    Tensor result = x.new_zeros(shape);
    const Tensor index = x.unsqueeze(-1);
    detail::put_(Selection::elements("one_hot", index.dim(), x.dim()), result, InputList(index),
                 x.new_ones({}), false);
    return result;
  };
  return detail::composed<"one_hot">(body, input);
}

void detail::register_embedding_ops() {
  OpFamily("layers").add<Embedding>().add_composites({"one_hot"});
}

}  // namespace retape
