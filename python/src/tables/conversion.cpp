// Values in and out, and changes of dtype and device.

#include "nested.h"
#include "numpy.h"
#include "retape/core/make.h"
#include "table.h"

namespace retape::python {
namespace {

Tensor convert(In x, MaybeDevice device, MaybeDType dtype, bool non_blocking, bool copy,
               MaybeFormat format) {
  Tensor result = x.to(device.value_or(x.device()), dtype.value_or(x.dtype()), {non_blocking});
  const MemoryFormat layout = format.value_or(MemoryFormat::preserve);
  if (copy && result.is_same(x)) return x.clone(layout);
  return layout == MemoryFormat::preserve ? result : result.contiguous(layout);
}

template <DType Target>
void bind_cast(const Table& table, std::string_view name) {
  table.method(fmt::format("{}(self, *, memory_format=None)", name), [](In x, MaybeFormat format) {
    return convert(x, {}, Target, false, false, format);
  });
}

void bind_casts(const Table& table) {
  table.method("to(self, dtype, non_blocking=False, copy=False, *, memory_format=None)",
               [](In x, DType dtype, bool non_blocking, bool copy, MaybeFormat format) {
                 return convert(x, {}, dtype, non_blocking, copy, format);
               });
  table.method(
      "to(self, device=None, dtype=None, non_blocking=False, copy=False, *, memory_format=None)",
      convert);
  table.method("to(self, other, non_blocking=False, copy=False, *, memory_format=None)",
               [](In x, In other, bool non_blocking, bool copy, MaybeFormat format) {
                 return convert(x, other.device(), other.dtype(), non_blocking, copy, format);
               });
  table.method("cpu(self)", &Tensor::cpu);
  table.method("cuda(self, device=None, non_blocking=False)",
               long_running([](In x, MaybeDevice device, bool non_blocking) {
                 RETAPE_CHECK(!device || device->type() == DeviceType::cuda, DeviceError,
                              "cuda: {} is not a CUDA device", *device);
                 return x.to(device.value_or(Device("cuda")), {non_blocking});
               }));
  table.method("type_as(self, other)", &Tensor::type_as);
  table.method("_type_name(self)", [](In x) { return x.type(); });
  bind_cast<bool_>(table, "bool");
  bind_cast<uint8>(table, "byte");
  bind_cast<int8>(table, "char");
  bind_cast<int16>(table, "short");
  bind_cast<int32>(table, "int");
  bind_cast<int64>(table, "long");
  bind_cast<float16>(table, "half");
  bind_cast<bfloat16>(table, "bfloat16");
  bind_cast<float32>(table, "float");
  bind_cast<float64>(table, "double");
  bind_cast<complex64>(table, "cfloat");
  bind_cast<complex128>(table, "cdouble");
}

// The elements in row-major order, which is how tensors are pickled.
nb::object to_bytes(In x) {
  const Tensor values = on_host(x.detach().contiguous());
  return nb::bytes(values.data_ptr(), values.numel() * values.element_size());
}

Tensor from_bytes(nb::handle bytes, const IntList& shape, DType dtype) {
  Tensor values = empty(shape, {.dtype = dtype});
  const int64_t size = values.numel() * values.element_size();
  RETAPE_CHECK(PyBytes_Check(bytes.ptr()) && PyBytes_GET_SIZE(bytes.ptr()) == size, ValueError,
               "a pickled tensor of {} and shape {} needs {} bytes", dtype, values.shape(), size);
  std::memcpy(values.data_ptr(), PyBytes_AS_STRING(bytes.ptr()), size);
  return values;
}

// The address and size of a storage that other tensors show too, or None.
nb::object shared_storage(In x) {
  const detail::Storage& storage = *x.impl().storage;
  if (storage.use_count() == 1 || x.numel() == 0) return nb::none();
  return nb::make_tuple(reinterpret_cast<uintptr_t>(&storage), storage.bytes());
}

// The whole storage of `memory`, as elements of another dtype.
Tensor storage_as(In memory, DType dtype) {
  const auto& storage = memory.impl().storage;
  const int64_t count = static_cast<int64_t>(storage->bytes()) / element_size(dtype);
  return detail::make_over(storage, dtype, {count}, {1}, 0);
}

}  // namespace

void bind_conversion(const Table& table) {
  table.function("tensor(data, *, dtype=None, device=None, requires_grad=False)",
                 [](nb::handle data, MaybeDType dtype, MaybeDevice device, bool requires_grad) {
                   return copy_of("tensor", data, {dtype, device, requires_grad});
                 });
  table.method("new_tensor(self, data, *, dtype=None, device=None, requires_grad=False)",
               [](In x, nb::handle data, MaybeDType dtype, MaybeDevice device, bool requires_grad) {
                 return copy_of(
                     "new_tensor", data,
                     {dtype.value_or(x.dtype()), device.value_or(x.device()), requires_grad});
               });
  table.function("as_tensor(data, dtype=None, device=None)",
                 [](nb::handle data, MaybeDType dtype, MaybeDevice device) {
                   return as_tensor("as_tensor", data, dtype, device);
                 });
  table.function("from_numpy(ndarray)", [](nb::handle array) {
    if (!is_numpy_array(array)) {
      raise(PyExc_TypeError, fmt::format("from_numpy: expected an array, got {}", class_of(array)));
    }
    return from_numpy("from_numpy", array, Sharing::required);
  });
  table.function("_initialize(object, values)",
                 [](nb::handle object, In values) { initialize(object, values.detach()); });
  table.function("_from_bytes(data, shape, dtype)", from_bytes);
  table.with_host_effect("pickles or copies a tensor as an object")
      .method("_shared_storage(self) -> tuple[int, int] | None", shared_storage);
  table.method("_storage_as(self, dtype)", storage_as);
  table.method("_to_bytes(self) -> bytes", to_bytes);
  table.method("item(self)", [](In x) { return x.item(); });
  table.method("tolist(self)", to_list);

  bind_casts(table);
  table.both("clone(input, *, memory_format=None)", [](In x, MaybeFormat format) {
    return x.clone(format.value_or(MemoryFormat::preserve));
  });
  table.method("contiguous(self, *, memory_format=contiguous_format)", &Tensor::contiguous);
  table.method(
      "copy_(self, other, non_blocking=False)",
      [](In x, Other source, bool non_blocking) -> In { return x.copy_(*source, {non_blocking}); });
  table.both("fill_(input, value)", &Tensor::fill_);
  table.both("zero_(input)", &Tensor::zero_);
}

}  // namespace retape::python
