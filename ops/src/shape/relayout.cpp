// The in-place forms of views. They change which layout a tensor shows, and write no element.

#include "retape/autograd/history.h"
#include "retape/core/function_ref.h"
#include "retape/tensor.h"

namespace retape {
namespace {

void relayout(const char* op, const Tensor& x, FunctionRef<Tensor(const Tensor&)> view_of,
              bool same_cells = true) {
  if (x.impl().history.owns_node) {
    RETAPE_CHECK(!x.requires_grad() || !is_grad_enabled(), AutogradError,
                 "{}: a leaf that requires grad cannot be changed in place; do it under "
                 "rt::NoGrad, or clone the tensor first",
                 op);
    x.set_data(view_of(x.detach()));
    return;
  }
  // Record even under NoGrad. If the tensor kept a history from its old layout, gradients would go
  // to the wrong elements.
  const GradMode recording(true);
  detail::become_view(x, view_of(x), same_cells);
}

}  // namespace

const Tensor& Tensor::squeeze_() const {
  relayout("squeeze_", *this, [](const Tensor& x) { return x.squeeze(); });
  return *this;
}

const Tensor& Tensor::squeeze_(const Dims& dims) const {
  relayout("squeeze_", *this, [&](const Tensor& x) { return x.squeeze(dims); });
  return *this;
}

const Tensor& Tensor::unsqueeze_(int64_t dim) const {
  relayout("unsqueeze_", *this, [&](const Tensor& x) { return x.unsqueeze(dim); });
  return *this;
}

const Tensor& Tensor::transpose_(int64_t dim0, int64_t dim1) const {
  relayout("transpose_", *this, [&](const Tensor& x) { return x.transpose(dim0, dim1); });
  return *this;
}

const Tensor& Tensor::t_() const {
  relayout("t_", *this, [](const Tensor& x) { return x.t(); });
  return *this;
}

const Tensor& Tensor::as_strided_(const Shape& size, const Strides& stride,
                                  std::optional<int64_t> storage_offset) const {
  const auto view_of = [&](const Tensor& x) { return x.as_strided(size, stride, storage_offset); };
  relayout("as_strided_", *this, view_of, false);
  return *this;
}

}  // namespace retape
