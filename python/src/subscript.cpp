// What stands between the brackets of `tensor[...]`.

#include "arguments.h"
#include "nested.h"
#include "numpy.h"
#include "tensor_object.h"

namespace retape::python {
namespace {

Slice slice_from(nb::handle object) {
  Py_ssize_t start = 0;
  Py_ssize_t stop = 0;
  Py_ssize_t step = 0;
  if (PySlice_Unpack(object.ptr(), &start, &stop, &step) < 0) throw nb::python_error();
  return Slice(start == 0 ? MaybeInt() : start, stop == PY_SSIZE_T_MAX ? MaybeInt() : stop, step);
}

Tensor positions_from(nb::handle object) {
  Tensor positions = as_tensor("index", object, {}, {});
  const DType dtype = positions.dtype();
  if (dtype == bool_ || dtype == uint8) return positions;
  // An empty list has no integers to tell its dtype by.
  return is_integer(dtype) || positions.numel() == 0 ? positions.to(int64) : positions;
}

Index index_from(nb::handle object) {
  PyObject* item = object.ptr();
  if (PySlice_Check(item)) return slice_from(object);
  if (item == Py_None) return newaxis;
  if (item == Py_Ellipsis) return ellipsis;
  if (const Tensor* tensor = unwrap(object)) return *tensor;
  if (PyLong_CheckExact(item)) {
    const int64_t position = PyNumber_AsSsize_t(item, PyExc_IndexError);
    if (position == -1 && PyErr_Occurred()) throw nb::python_error();
    return position;
  }
  if (bool keep = false; load(object, keep)) return retape::tensor(keep);
  if (is_sequence(object)) return positions_from(object);
  if (int64_t position = 0; load(object, position)) return position;
  detail::fail<IndexError>(
      "index: expected integers, slices, None, ..., bools, or lists, arrays or tensors of "
      "integers or bools; got {}",
      class_of(object));
}

// As in PyTorch, a short list with anything but numbers in it stands for a tuple.
bool is_several_indices(nb::handle object) {
  if (PyTuple_Check(object.ptr())) return true;
  if (!PyList_Check(object.ptr()) || PyList_GET_SIZE(object.ptr()) >= 32) return false;
  for (const nb::handle item : object) {
    if (item.is_none() || item.is(Py_Ellipsis) || PySlice_Check(item.ptr()) || unwrap(item) ||
        is_sequence(item)) {
      return true;
    }
  }
  return false;
}

}  // namespace

bool load(nb::handle object, Indices& out) {
  if (!is_several_indices(object)) {
    out.push_back(index_from(object));
    return true;
  }
  const nb::object items = checked(PySequence_Tuple(object.ptr()));
  out.reserve(PyTuple_GET_SIZE(items.ptr()));
  for (const nb::handle item : nb::borrow<nb::tuple>(items)) out.push_back(index_from(item));
  return true;
}

}  // namespace retape::python
