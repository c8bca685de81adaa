#pragma once

#include <string>
#include <vector>

#include "retape/core/tensor.h"
#include "tensor_object.h"

// From results to Python objects.

namespace retape::python {

/// A lone tensor stays one, and several become a tuple.
struct OneOrSeveral {
  std::vector<Tensor> tensors;
};

/// Integers as a plain tuple. A Shape becomes a Size.
struct IntTuple {
  Shape values;
};

inline nb::object to_python(Tensor tensor) { return wrap(std::move(tensor)); }
inline nb::object to_python(nb::object object) { return object; }
inline nb::object to_python(bool value) { return nb::borrow(value ? Py_True : Py_False); }
inline nb::object to_python(int value) { return checked(PyLong_FromLong(value)); }
inline nb::object to_python(int64_t value) { return checked(PyLong_FromLongLong(value)); }
inline nb::object to_python(uint64_t value) { return checked(PyLong_FromUnsignedLongLong(value)); }
nb::object to_python(const std::string& text);
nb::list list_of(const std::vector<std::string>& texts);
nb::object to_python(const Scalar& number);
nb::object to_python(const Shape& shape);
nb::object to_python(const IntTuple& integers);
nb::object to_python(DType dtype);
nb::object to_python(Device device);
nb::object to_python(const std::vector<Tensor>& tensors);
nb::object to_python(const OneOrSeveral& result);
nb::object to_python(const ValuesAndIndices& result);

}  // namespace retape::python
