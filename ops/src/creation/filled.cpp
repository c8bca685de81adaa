// Tensors made from a shape.

#include "creation/finish.h"
#include "families.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "retape/ops/attributes.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using detail::as_leaf;

struct Empty {
  static constexpr const char* name = "empty";
  static constexpr bool gives_constants = true;
  const char* op;
  Shape shape;
  DType dtype;
  Device device;

  Tensor forward() const {
    detail::checked_numel(op, shape);
    return detail::make_empty(shape, dtype, device);
  }
};

struct Full {
  static constexpr const char* name = "full";
  static constexpr bool gives_constants = true;
  Empty blank;
  Scalar value;

  Tensor forward() const { return blank.forward().fill_(value); }
  void attributes(AttributeVisitor& a) const { a("value", value); }
};

struct EmptyLike {
  static constexpr const char* name = "empty_like";
  static constexpr bool gives_constants = true;
  static constexpr Batching batching = Batching::shapes_only;
  LikeOptions options;

  Tensor forward(const Tensor& x) const {
    return detail::make_strided(x.shape(), detail::strides_for(x, options.memory_format),
                                options.dtype.value_or(x.dtype()),
                                options.device.value_or(x.device()));
  }
};

struct FullLike {
  static constexpr const char* name = "full_like";
  static constexpr bool gives_constants = true;
  static constexpr Batching batching = Batching::shapes_only;
  EmptyLike blank;
  Scalar value;

  Tensor forward(const Tensor& x) const {
    value.check_fits(name, blank.options.dtype.value_or(x.dtype()));
    return blank.forward(x).fill_(value);
  }
  void attributes(AttributeVisitor& a) const { a("value", value); }
};

Empty blank(const char* op, const Shape& shape, const TensorOptions& options, DType otherwise) {
  return {op, shape, options.dtype.value_or(otherwise),
          options.device.value_or(get_default_device())};
}

}  // namespace

Tensor empty(const Shape& shape, const TensorOptions& options) {
  return as_leaf(call(blank("empty", shape, options, get_default_dtype())), options.requires_grad);
}

Tensor zeros(const Shape& shape, const TensorOptions& options) {
  return as_leaf(call(Full{blank("zeros", shape, options, get_default_dtype()), 0}),
                 options.requires_grad);
}

Tensor ones(const Shape& shape, const TensorOptions& options) {
  return as_leaf(call(Full{blank("ones", shape, options, get_default_dtype()), 1}),
                 options.requires_grad);
}

Tensor full(const Shape& shape, const Scalar& value, const TensorOptions& options) {
  value.check_fits("full", options.dtype.value_or(value.literal_dtype()));
  return as_leaf(call(Full{blank("full", shape, options, value.literal_dtype()), value}),
                 options.requires_grad);
}

Tensor empty_like(const Tensor& input, const LikeOptions& options) {
  return as_leaf(call(EmptyLike{options}, input), options.requires_grad);
}

Tensor full_like(const Tensor& input, const Scalar& value, const LikeOptions& options) {
  return as_leaf(call(FullLike{{options}, value}, input), options.requires_grad);
}

Tensor zeros_like(const Tensor& input, const LikeOptions& options) {
  return full_like(input, 0, options);
}

Tensor ones_like(const Tensor& input, const LikeOptions& options) {
  return full_like(input, 1, options);
}

Tensor eye(int64_t n, int64_t m, const TensorOptions& options) {
  const Tensor result = call(Full{blank("eye", {n, m}, options, get_default_dtype()), 0});
  result.diagonal().fill_(1);
  return as_leaf(result, options.requires_grad);
}

Tensor Tensor::new_empty(const Shape& shape, const TensorOptions& options) const {
  return empty(shape, detail::like(*this, options));
}

Tensor Tensor::new_zeros(const Shape& shape, const TensorOptions& options) const {
  return zeros(shape, detail::like(*this, options));
}

Tensor Tensor::new_ones(const Shape& shape, const TensorOptions& options) const {
  return ones(shape, detail::like(*this, options));
}

Tensor Tensor::new_full(const Shape& shape, const Scalar& value,
                        const TensorOptions& options) const {
  return full(shape, value, detail::like(*this, options));
}

Tensor Tensor::new_tensor(const Nested& values, const TensorOptions& options) const {
  return tensor(values, detail::like(*this, options));
}

void detail::register_filled_ops() {
  OpFamily("creation")
      .add<Empty, Full, EmptyLike, FullLike>()
      .add_composites({"zeros", "ones", "zeros_like", "ones_like", "eye"});
}

}  // namespace retape
