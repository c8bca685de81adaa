#include "retape/core/make.h"

#include "retape/core/layout.h"
#include "retape/core/limits.h"

namespace retape::detail {
namespace {

[[gnu::always_inline]] inline Tensor without_storage(DType dtype, Device device, const Shape& shape,
                                                     int64_t numel) {
  auto impl = Ref<TensorImpl>::adopt(new TensorImpl);
  impl->dtype = dtype;
  impl->device = device;
  impl->shape = shape;
  impl->numel = numel;
  return Tensor(std::move(impl));
}

[[gnu::always_inline]] inline Ref<Storage> storage_for(int64_t elements, DType dtype,
                                                       Device device) {
  int64_t bytes = 0;
  RETAPE_CHECK(!__builtin_mul_overflow(elements, element_size(dtype), &bytes), ShapeError,
               "{} elements of {} are more bytes than 64 bits can count", elements, dtype);
  return Storage::allocate(bytes, device);
}

bool is_row_major(const Shape& shape, const Strides& strides) {
  int64_t expected = 1;
  for (int64_t d = shape.size() - 1; d >= 0; --d) {
    if (shape[d] != 1 && strides[d] != expected) return false;
    expected *= shape[d];
  }
  return true;
}

// The stride of a dim of size 1 is never used, nor are the strides and offset of an empty tensor,
// so nothing limits their values. Huge ones are reset, because arithmetic on them in a later view
// could overflow.
[[gnu::noinline]] void reset_unused_strides(TensorImpl& impl) {
  for (int64_t d = 0; d < impl.shape.size(); ++d) {
    const int64_t size = std::max<int64_t>(impl.shape[d], 1);
    if ((impl.numel == 0 || size == 1) && impl.strides[d] > max_numel / size) impl.strides[d] = 1;
  }
  if (impl.numel == 0 && impl.offset > max_numel) impl.offset = 0;
}

Tensor with_layout(Ref<Storage> storage, DType dtype, const Shape& shape, int64_t numel,
                   const Strides& strides, int64_t offset) {
  Tensor tensor = without_storage(dtype, storage->device(), shape, numel);
  TensorImpl& impl = tensor.impl();
  impl.storage = std::move(storage);
  impl.strides = strides;
  impl.offset = offset;
  impl.contiguous = numel == 0 || is_row_major(shape, strides);
  int64_t stride_bits = 0;
  for (const int64_t stride : strides) stride_bits |= stride;
  if (numel == 0 || static_cast<uint64_t>(stride_bits) > max_numel) [[unlikely]] {
    reset_unused_strides(impl);
  }
  return tensor;
}

}  // namespace

[[gnu::flatten]] Tensor make_empty(const Shape& shape, DType dtype, Device device) {
  return make_row_major(storage_for(checked_numel("empty", shape), dtype, device), dtype, shape);
}

Tensor make_strided(const Shape& shape, const Strides& strides, DType dtype, Device device) {
  const int64_t numel = checked_numel("empty", shape);
  return with_layout(storage_for(extent(shape, strides), dtype, device), dtype, shape, numel,
                     strides, 0);
}

[[gnu::flatten]] Tensor make_like(const Tensor& dense, DType dtype) {
  const TensorImpl& model = dense.impl();
  Ref<Storage> storage = storage_for(model.numel, dtype, model.device);
  return Tensor(Ref<TensorImpl>::adopt(new TensorImpl(model, dtype, std::move(storage))));
}

[[gnu::flatten]] Tensor make_over(Ref<Storage> storage, DType dtype, const Shape& shape,
                                  const Strides& strides, int64_t offset) {
  return with_layout(std::move(storage), dtype, shape, checked_view_numel("view", shape), strides,
                     offset);
}

[[gnu::flatten]] Tensor make_row_major(Ref<Storage> storage, DType dtype, const Shape& shape) {
  auto impl = Ref<TensorImpl>::adopt(new TensorImpl);
  impl->dtype = dtype;
  impl->device = storage->device();
  impl->storage = std::move(storage);
  impl->shape = shape;
  impl->strides = shape;
  // This does the work of contiguous_strides in place, which a small tensor notices.
  int64_t stride = 1;
  for (int64_t d = shape.size() - 1; d >= 0; --d) {
    impl->strides[d] = stride;
    impl->numel *= shape[d];
    stride *= std::max<int64_t>(shape[d], 1);
  }
  return Tensor(std::move(impl));
}

[[gnu::flatten]] Tensor alias(const Tensor& source) {
  const TensorImpl& from = source.impl();
  auto* impl = new TensorImpl(from, from.dtype, from.storage);
  impl->offset = from.offset;
  impl->is_number = from.is_number;
  impl->history.alias_id = from.history.alias_id;
  return Tensor(Ref<TensorImpl>::adopt(impl));
}

bool is_unshared(const Tensor& tensor) {
  const TensorImpl& impl = tensor.impl();
  if (impl.use_count() != 1 || impl.storage->is_borrowed() || impl.storage->is_inference())
    return false;
  // A view's root also holds the storage, which is harmless if only the view holds the root.
  const Ref<TensorImpl>& root = impl.history.root;
  if (!root) return impl.storage->use_count() == 1;
  return root->use_count() == 1 && root->storage.get() == impl.storage.get() &&
         impl.storage->use_count() == 2;
}

}  // namespace retape::detail
