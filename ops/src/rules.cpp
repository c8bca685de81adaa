#include "retape/ops/rules.h"

#include "retape/core/layout.h"

namespace retape {

const Tensor& TangentContext::input(int64_t index) const {
  RETAPE_CHECK(index >= 0 && index < input_count(), IndexError, "tangent: there is no input {}",
               index);
  return inputs_[index];
}

const Tensor& TangentContext::output(int64_t index) const {
  RETAPE_CHECK(index >= 0 && index < output_count(), IndexError, "tangent: there is no result {}",
               index);
  return outputs_[index];
}

const Tensor& TangentContext::of(int64_t index) const {
  const Tensor& primal = input(index);
  if (has(index) || !primal.defined()) return tangents_[index];
  zeros_.resize(input_count());
  Tensor& zeros = zeros_[index];
  if (!zeros.defined()) {
    zeros = primal.new_zeros({});
    zeros.impl().is_number = primal.impl().is_number;
    if (primal.dim() > 0) zeros = zeros.expand(primal.shape());
  }
  return zeros;
}

const Tensor& BatchContext::input(int64_t index) const {
  RETAPE_CHECK(index >= 0 && index < input_count(), IndexError, "batch: there is no input {}",
               index);
  return inputs_[index];
}

Tensor BatchContext::batched(int64_t index) const {
  const Tensor& x = input(index);
  if (is_batched(index) || !x.defined()) return x;
  Shape shape = x.shape();
  shape.insert(0, size_);
  return x.expand(shape);
}

Tensor BatchContext::aligned(int64_t index, int64_t rank) const {
  const Tensor& x = input(index);
  if (!is_batched(index) || x.dim() > rank) return x;
  Shape shape = x.shape();
  while (shape.size() <= rank) shape.insert(1, 1);
  return x.view(shape);
}

Tensor BatchContext::folded(int64_t index) const {
  return input(index).defined() ? batched(index).flatten(0, 1) : Tensor();
}

Tensor BatchContext::unfolded(const Tensor& result) const {
  return result.unflatten(0, {size_, result.size(0) / size_});
}

int64_t BatchContext::dim(const char* op, int64_t in_sample) const {
  return 1 + detail::wrap_dim(op, in_sample, sample(0).dim());
}

}  // namespace retape
