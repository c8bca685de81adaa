// Ops that copy several tensors into one.

#include <algorithm>

#include "families.h"
#include "retape/core/promotion.h"
#include "retape/kernels/pointwise.h"
#include "retape/ops/attributes.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "shape/view_op.h"

namespace retape {
namespace {

using detail::Layout;

void check_list(const char* op, const std::vector<Tensor>& tensors) {
  RETAPE_CHECK(!tensors.empty(), ValueError, "{}: it needs at least one tensor", op);
  const auto absent = std::ranges::find(tensors, false, &Tensor::defined);
  RETAPE_CHECK(absent == tensors.end(), ValueError, "{}: tensor {} is undefined", op,
               absent - tensors.begin());
}

/// As in PyTorch, a tensor of shape (0,) joins any other, so that a result can grow from nothing.
bool is_placeholder(const Tensor& x) { return x.dim() == 1 && x.numel() == 0; }

// Gaps are allowed, so that the parts of a split keep their format when they are joined again.
bool is_ordered_channels_last(const Tensor& x) {
  if (x.dim() != 4 || x.numel() == 0) return false;
  const Strides order = detail::strides_like(x.shape(), InputList(x));
  return order == detail::channels_last_strides(x.shape()) &&
         order != detail::contiguous_strides(x.shape());
}

bool all_channels_last(Inputs inputs) {
  for (const Tensor& x : inputs) {  // NOLINT(readability-use-anyofallof): Inputs is no std range
    if (!is_ordered_channels_last(x)) return false;
  }
  return true;
}

void copy_into(const Tensor& result, const Layout& place, const Tensor& x) {
  if (x.numel() == 0) return;
  const Tensor target = place.over(result);
  kernels::copy.on(result)(kernels::Plan(place.shape, InputList(target, x)));
}

/// Runs a join on all the samples of its inputs.
template <class Op>
TensorList join_batches(const Op& op, const BatchContext& b) {
  TensorList inputs;
  for (int64_t i = 0; i < b.input_count(); ++i) inputs.push_back(b.batched(i));
  return call_all(op, InputList().add_all(inputs));
}

struct Cat {
  static constexpr const char* name = "cat";
  static constexpr bool linear = true;
  const char* op;
  int64_t dim;
  Shape sizes = {};  ///< of each input along the dim, noted by save

  /// The first input that is no placeholder, if there is any.
  static const Tensor* model_of(Inputs inputs) {
    for (const Tensor& x : inputs) {
      if (!is_placeholder(x)) return &x;
    }
    return nullptr;
  }

  Shape joined_shape(Inputs inputs, const Tensor& model, int64_t d) const {
    Shape shape = model.shape();
    int64_t total = 0;
    for (int64_t i = 0; i < inputs.size(); ++i) {
      const Tensor& x = inputs[i];
      if (is_placeholder(x)) continue;
      if (x.dim() == model.dim()) shape[d] = x.shape()[d];
      RETAPE_CHECK(x.shape() == shape, ShapeError,
                   "{}: shapes must agree in every dim but {}: got {} and, as tensor {}, {}", op, d,
                   model.shape(), i, x.shape());
      RETAPE_CHECK(!__builtin_add_overflow(total, shape[d], &total), ShapeError,
                   "{}: dim {} would have more elements than 64 bits can count", op, d);
    }
    shape[d] = total;
    detail::checked_numel(op, shape);
    return shape;
  }

  Tensor forward(Inputs inputs) const {
    const Tensor* model = model_of(inputs);
    if (!model) return detail::make_empty(0, result_type(inputs), inputs[0].device());
    RETAPE_CHECK(model->dim() > 0, ShapeError, "{}: a 0-d tensor has no dim to join; use stack",
                 op);
    const int64_t d = detail::wrap_dim(op, dim, model->dim());
    const Shape shape = joined_shape(inputs, *model, d);
    const Strides strides = all_channels_last(inputs) ? detail::channels_last_strides(shape)
                                                      : detail::contiguous_strides(shape);
    Tensor result = detail::make_strided(shape, strides, result_type(inputs), inputs[0].device());
    Layout place(result);
    for (const Tensor& x : inputs) {
      place.shape[d] = is_placeholder(x) ? 0 : x.shape()[d];
      copy_into(result, place, x);
      place.offset += place.shape[d] * strides[d];
    }
    return result;
  }
  void save(Saver& saver) {
    for (int64_t i = 0; i < saver.input_count(); ++i) {
      const Tensor& x = saver.peek(i);
      sizes.push_back(is_placeholder(x) ? 0 : x.size(dim));
    }
  }
  TensorList backward(const Context& c) const {
    TensorList grads;
    // If all the inputs were placeholders, the result is 1-d and `dim` may be out of range.
    for (Tensor& part : c.grad().split(sizes, c.grad().dim() == 1 ? 0 : dim)) {
      const bool was_placeholder = c.wants(grads.size()) && c.shape(grads.size()) != part.shape();
      grads.push_back(was_placeholder ? part.flatten() : std::move(part));
    }
    return grads;
  }
  TensorList batch(const BatchContext& b) const {
    for (int64_t i = 0; i < b.input_count(); ++i) {
      if (b.sample(i).dim() == 0 || is_placeholder(b.sample(i))) return {};
    }
    return join_batches(Cat{op, b.dim(op, dim)}, b);
  }
  void attributes(AttributeVisitor& a) const { a("dim", dim); }
};

struct Stack {
  static constexpr const char* name = "stack";
  static constexpr bool linear = true;
  int64_t dim;

  Tensor forward(Inputs inputs) const {
    Shape shape = inputs[0].shape();
    for (int64_t i = 1; i < inputs.size(); ++i) {
      RETAPE_CHECK(inputs[i].shape() == shape, ShapeError,
                   "stack: shapes must be equal: got {} and, as tensor {}, {}", shape, i,
                   inputs[i].shape());
    }
    shape.insert(dim, inputs.size());
    detail::checked_numel(name, shape);
    Tensor result = detail::make_strided(shape, strides_for(shape, inputs), result_type(inputs),
                                         inputs[0].device());
    Layout place(result);
    place.erase(dim);
    for (const Tensor& x : inputs) {
      copy_into(result, place, x);
      place.offset += result.stride()[dim];
    }
    return result;
  }
  TensorList backward(const Context& c) const {
    TensorList grads;
    for (Tensor& part : c.grad().unbind(dim)) grads.push_back(std::move(part));
    return grads;
  }
  TensorList batch(const BatchContext& b) const { return join_batches(Stack{dim + 1}, b); }

  /// The layout that cat would give, with the joined dim cut in two.
  Strides strides_for(const Shape& shape, Inputs inputs) const {
    if (dim == 4 || !all_channels_last(inputs)) return detail::contiguous_strides(shape);
    Shape joined = inputs[0].shape();
    joined[dim] *= inputs.size();
    Strides strides = detail::channels_last_strides(joined);
    strides.insert(dim, strides[dim] * shape[dim + 1]);
    return strides;
  }
  void attributes(AttributeVisitor& a) const { a("dim", dim); }
};

Tensor concatenate(const char* op, const std::vector<Tensor>& tensors, int64_t dim) {
  return std::move(call_all(Cat{op, dim}, InputList().add_all(tensors))[0]);
}

std::vector<Tensor> each_changed(Tensor (*change)(const Tensor&), std::vector<Tensor> tensors) {
  for (Tensor& x : tensors) x = change(x);
  return tensors;
}

Tensor vector_as_column(const Tensor& x) { return x.dim() < 2 ? atleast_1d(x).unsqueeze(1) : x; }

}  // namespace

Tensor atleast_1d(const Tensor& x) { return x.dim() < 1 ? x.unsqueeze(0) : x; }

Tensor atleast_2d(const Tensor& x) { return x.dim() < 2 ? atleast_1d(x).unsqueeze(0) : x; }

Tensor atleast_3d(const Tensor& x) { return x.dim() < 3 ? atleast_2d(x).unsqueeze(2) : x; }

std::vector<Tensor> atleast_1d(const std::vector<Tensor>& tensors) {
  return each_changed(atleast_1d, tensors);
}

std::vector<Tensor> atleast_2d(const std::vector<Tensor>& tensors) {
  return each_changed(atleast_2d, tensors);
}

std::vector<Tensor> atleast_3d(const std::vector<Tensor>& tensors) {
  return each_changed(atleast_3d, tensors);
}

Tensor cat(const std::vector<Tensor>& tensors, int64_t dim) {
  check_list("cat", tensors);
  return concatenate("cat", tensors, dim);
}

Tensor stack(const std::vector<Tensor>& tensors, int64_t dim) {
  check_list("stack", tensors);
  const Stack op{detail::wrap_dim("stack", dim, tensors[0].dim() + 1)};
  return std::move(call_all(op, InputList().add_all(tensors))[0]);
}

Tensor hstack(const std::vector<Tensor>& tensors) {
  check_list("hstack", tensors);
  return concatenate("hstack", atleast_1d(tensors), tensors[0].dim() <= 1 ? 0 : 1);
}

Tensor vstack(const std::vector<Tensor>& tensors) {
  check_list("vstack", tensors);
  return concatenate("vstack", atleast_2d(tensors), 0);
}

Tensor dstack(const std::vector<Tensor>& tensors) {
  check_list("dstack", tensors);
  return concatenate("dstack", atleast_3d(tensors), 2);
}

Tensor column_stack(const std::vector<Tensor>& tensors) {
  check_list("column_stack", tensors);
  return concatenate("column_stack", each_changed(vector_as_column, tensors), 1);
}

void detail::register_join_ops() {
  OpFamily("shape").add<Cat, Stack>().add_composites(
      {"hstack", "vstack", "dstack", "column_stack", "atleast_1d", "atleast_2d", "atleast_3d"});
}

}  // namespace retape
