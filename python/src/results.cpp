#include "results.h"

#include <complex>

#include "python_types.h"

namespace retape::python {
namespace {

template <class Items>
nb::object fill_tuple(nb::object tuple, const Items& items) {
  Py_ssize_t position = 0;
  for (const auto& item : items) {
    PyObject* converted = to_python(item).release().ptr();
    PyTuple_SET_ITEM(tuple.ptr(), position, converted);
    ++position;
  }
  return tuple;
}

}  // namespace

nb::object to_python(const std::string& text) { return nb::str(text.data(), text.size()); }

nb::list list_of(const std::vector<std::string>& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(to_python(text));
  return list;
}

nb::object to_python(const Scalar& number) {
  switch (number.dtype()) {
    case bool_: return to_python(number.to<bool>());
    case int64: return to_python(number.to<int64_t>());
    case float64: return checked(PyFloat_FromDouble(number.to<double>()));
    default: {
      const auto value = number.to<std::complex<double>>();
      return checked(PyComplex_FromDoubles(value.real(), value.imag()));
    }
  }
}

nb::object to_python(const Shape& shape) {
  // Calling the class would build a plain tuple first, and `x.shape` is in many inner loops.
  auto* type = reinterpret_cast<PyTypeObject*>(python_types.size.ptr());
#if PY_VERSION_HEX < 0x030E0000
  return fill_tuple(checked(type->tp_alloc(type, shape.size())), shape);
#else  // tuples cache their hash, which tp_alloc does not reset
  return nb::handle(reinterpret_cast<PyObject*>(type))(to_python(IntTuple{shape}));
#endif
}

nb::object to_python(const IntTuple& integers) {
  return fill_tuple(checked(PyTuple_New(integers.values.size())), integers.values);
}

nb::object to_python(DType dtype) {
  return nb::borrow(python_types.dtypes[static_cast<int>(dtype)]);
}

nb::object to_python(Device device) {
  if (device.is_cpu()) return nb::borrow(python_types.cpu);
  return python_types.device(to_python(to_string(device.type())), device.index());
}

nb::object to_python(const std::vector<Tensor>& tensors) {
  return fill_tuple(checked(PyTuple_New(std::ssize(tensors))), tensors);
}

nb::object to_python(const OneOrSeveral& result) {
  return result.tensors.size() == 1 ? wrap(result.tensors[0]) : to_python(result.tensors);
}

nb::object to_python(const ValuesAndIndices& result) {
  return nb::make_tuple(wrap(result.values), wrap(result.indices));
}

}  // namespace retape::python
