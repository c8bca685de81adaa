// Tensors made from a program's own values.

#include <algorithm>

#include "creation/finish.h"
#include "families.h"
#include "retape/autograd/thread_state.h"
#include "retape/core/kernel_recorder.h"
#include "retape/core/layout.h"
#include "retape/core/limits.h"
#include "retape/core/make.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

Shape shape_of(const Nested& values) {
  Shape shape;
  for (const Nested* level = &values; level->is_list(); level = level->items().data()) {
    shape.push_back(static_cast<int64_t>(level->items().size()));
    if (level->items().empty()) break;
  }
  detail::checked_numel("tensor", shape);
  return shape;
}

void collect(const Nested& values, const Shape& shape, int64_t dim,
             std::vector<const Scalar*>& numbers) {
  const bool as_expected = dim == shape.size()
                               ? !values.is_list()
                               : values.is_list() && std::ssize(values.items()) == shape[dim];
  if (!as_expected) detail::fail_as_ragged(shape, dim);
  if (!values.is_list()) numbers.push_back(&values.number());
  for (const Nested& item : values.items()) collect(item, shape, dim + 1, numbers);
}

/// Brings in a tensor that the host has filled.
struct Constant {
  static constexpr const char* name = "constant";
  static constexpr bool gives_constants = true;
  Tensor values;

  Tensor forward() const { return values; }
};

Tensor as_constant(Tensor values) {
  return detail::thread_state.interceptor ? call(Constant{std::move(values)}) : std::move(values);
}

/// The last step in making a tensor whose elements come from the program and not from a kernel.
Tensor from_host(Tensor values) {
  if (detail::is_recording_kernels()) detail::record_host_write(*values.impl().storage);
  return as_constant(std::move(values));
}

Tensor borrow(void* data, const Shape& shape, DType dtype, const BlobOptions& options,
              bool read_only) {
  const int64_t numel = detail::checked_view_numel("from_blob", shape);
  const Strides strides = options.strides.value_or(detail::contiguous_strides(shape));
  RETAPE_CHECK(strides.size() == shape.size() &&
                   std::ranges::all_of(strides, [](int64_t stride) { return stride >= 0; }),
               ShapeError, "from_blob: shape {} needs as many strides, none negative; got {}",
               shape, strides);
  RETAPE_CHECK(data || numel == 0, ValueError, "from_blob: the data is a null pointer");
  RETAPE_CHECK(reinterpret_cast<uintptr_t>(data) % element_size(to_real(dtype)) == 0, ValueError,
               "from_blob: the data is not aligned for {}; copy it", dtype);
  int64_t bytes = 0;
  RETAPE_CHECK(!__builtin_mul_overflow(detail::extent(shape, strides), element_size(dtype), &bytes),
               ShapeError, "from_blob: shape {} spans more bytes than 64 bits can count", shape);
  auto storage = detail::Storage::borrow(data, bytes, options.device, read_only, options.deleter,
                                         options.context ? options.context : data);
  return as_constant(detail::make_over(std::move(storage), dtype, shape, strides, 0));
}

}  // namespace

Tensor tensor(const Nested& values, const TensorOptions& options) {
  const Shape shape = shape_of(values);
  std::vector<const Scalar*> numbers;
  collect(values, shape, 0, numbers);
  DType deduced = numbers.empty() ? get_default_dtype() : bool_;
  for (const Scalar* number : numbers) deduced = promote_types(deduced, number->literal_dtype());

  const Tensor result = detail::make_empty(shape, options.dtype.value_or(deduced), {});
  std::byte* element = result.impl().data();
  for (const Scalar* number : numbers) {
    // Too large a float becomes infinite, as a literal would.
    if (!is_inexact(result.dtype()) || is_complex(number->dtype())) {
      number->check_fits("tensor", result.dtype());
    }
    number->store(result.dtype(), element);
    element += result.element_size();
  }
  return detail::as_leaf(from_host(result).to(options.device.value_or(get_default_device())),
                         options.requires_grad);
}

Tensor from_blob(void* data, const Shape& shape, DType dtype, const BlobOptions& options) {
  return borrow(data, shape, dtype, options, false);
}

Tensor from_blob(const void* data, const Shape& shape, DType dtype, const BlobOptions& options) {
  return borrow(const_cast<void*>(data), shape, dtype, options, true);
}

void detail::fail_as_ragged(const Shape& shape, int64_t dim) {
  fail<ValueError>(
      "tensor: the lists are ragged: the first ones give shape {}, but another differs in dim {}",
      shape, dim);
}

Tensor detail::adopt_values(const Tensor& flat, const Shape& shape, const TensorOptions& options,
                            bool must_copy) {
  RETAPE_CHECK(checked_numel("tensor", shape) == flat.numel(), ShapeError,
               "tensor: {} values do not fill shape {}", flat.numel(), shape);
  const Tensor shaped = from_host(alias(flat, shape, contiguous_strides(shape), 0));
  const Tensor result = shaped.to(options.device.value_or(get_default_device()),
                                  options.dtype.value_or(flat.dtype()));
  return as_leaf(must_copy && result.is_same(shaped) ? result.clone() : result,
                 options.requires_grad);
}

void detail::register_value_ops() { OpFamily("creation").add<Constant>(); }

}  // namespace retape
