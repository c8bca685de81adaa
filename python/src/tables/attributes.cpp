#include "python_types.h"
#include "table.h"

namespace retape::python {
namespace {

int64_t length(In x) {
  if (x.dim() == 0) throw DTypeError("len: a 0-d tensor has no length");
  return x.shape()[0];
}

bool is_nonzero(In x) {
  RETAPE_CHECK(x.numel() == 1, ShapeError,
               "bool: the truth of a tensor with {} elements is ambiguous; use any() or all()",
               x.numel());
  const WithoutGil scope(is_large(x));
  return !x.item().equals(0);
}

// In Python this would cost `x.shape[0]` more than a small op takes.
nb::object size_item(nb::handle self, nb::handle index) {
  if (!PyTuple_Check(self.ptr())) raise(PyExc_TypeError, "expected a Size");
  nb::object item = checked(PyTuple_Type.tp_as_mapping->mp_subscript(self.ptr(), index.ptr()));
  return PySlice_Check(index.ptr()) ? python_types.size(item) : item;
}

}  // namespace

void bind_attributes(const Table& all) {
  const Table table = all.holding_gil();
  Table(table.module(), python_types.size).method("__getitem__(self, index)", size_item);

  const auto shape = [](In x) -> const Shape& { return x.shape(); };
  table.property("shape", shape);
  table.property("ndim", &Tensor::dim);
  table.property("dtype", &Tensor::dtype);
  table.property("device", &Tensor::device);
  table.property("is_cuda", &Tensor::is_cuda);
  table.property("is_cpu", [](In x) { return x.device().is_cpu(); });
  // Programs ask about the kinds of tensor that retape lacks, to choose their way.
  for (const char* kind :
       {"is_meta", "is_mps", "is_nested", "is_quantized", "is_sparse", "is_xpu"}) {
    table.property(kind, [](In /*x*/) { return false; });
  }
  table.property("itemsize", &Tensor::element_size);
  table.property("nbytes", [](In x) { return x.numel() * x.element_size(); });
  const Table storage = table.with_host_effect("asks about a tensor's storage");
  storage.property("_version", [](In x) { return x.impl().storage->version(); });
  table.property("_is_read_only", [](In x) { return x.impl().storage->is_read_only(); });

  table.method("size(self, dim)", [](In x, int64_t dim) { return x.size(dim); });
  table.method("size(self)", shape);
  table.method("stride(self, dim)", [](In x, int64_t dim) { return x.stride(dim); });
  table.method("stride(self)", [](In x) { return IntTuple{x.stride()}; });
  storage.method("storage_offset(self)", &Tensor::storage_offset);
  table.method("dim(self)", &Tensor::dim);
  table.method("ndimension(self)", &Tensor::dim);
  table.both("numel(input)", &Tensor::numel);
  table.method("nelement(self)", &Tensor::numel);
  table.method("element_size(self)", &Tensor::element_size);
  table.both("is_floating_point(input)", &Tensor::is_floating_point);
  table.both("is_complex(input)", &Tensor::is_complex);
  table.both("is_nonzero(input)", is_nonzero);
  table.method("is_contiguous(self, *, memory_format=contiguous_format)",
               [](In x, MemoryFormat format) { return x.is_contiguous(format); });
  table.method("data_ptr(self)",
               [](In x) -> uint64_t { return reinterpret_cast<uintptr_t>(x.data_ptr()); });
  table.method("get_device(self)",
               [](In x) { return x.device().is_cpu() ? -1 : x.device().index(); });
  table.with_host_effect("calls bump_version").method("bump_version(self)", &Tensor::bump_version);

  table.method("__len__(self)", length);
  table.method("__bool__(self)", is_nonzero);
  table.method("__repr__(self)", [](In x) {
    const WithoutGil scope(!x.device().is_cpu());
    return to_string(x);
  });
}

}  // namespace retape::python
