#pragma once

#include <nanobind/nanobind.h>

#include <string>

namespace retape::python {

namespace nb = nanobind;

/// Raises one of Python's own exceptions. The caller holds the GIL.
[[noreturn]] void raise(PyObject* type, const std::string& message);

/// In a catch block: makes the exception in flight Python's current one.
void set_python_error() noexcept;

inline const char* class_of(nb::handle object) { return Py_TYPE(object.ptr())->tp_name; }

/// Owns the result of a call to Python's C API, which is null if the call raised.
inline nb::object checked(PyObject* result) {
  if (!result) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace retape::python
