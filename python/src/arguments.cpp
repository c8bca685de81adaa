#include "arguments.h"

#include <algorithm>
#include <complex>

#include "card_scope.h"
#include "numpy.h"
#include "python_types.h"
#include "retape/autograd/forward_ad.h"
#include "tensor_object.h"

namespace retape::python {
namespace {

int64_t integer_value(nb::handle integer) {
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  RETAPE_CHECK(overflow == 0, ValueError, "an integer does not fit in int64");
  return value;
}

// A list is copied first, since loading an item can run Python code that changes it.
template <class Container, class Append>
bool load_items(nb::handle object, Container& out, const Append& append) {
  if (!is_list_or_tuple(object)) return false;
  const nb::object items =
      PyTuple_Check(object.ptr()) ? nb::borrow(object) : checked(PyList_AsTuple(object.ptr()));
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(items.ptr()); ++i) {
    if (!append(PyTuple_GET_ITEM(items.ptr(), i), out)) return false;
  }
  return true;
}

bool load_integers(nb::handle object, Shape& out) {
  return load_items(object, out,
                    [](nb::handle item, Shape& list) { return load(item, list.emplace_back(0)); });
}

template <class Enum, size_t Count>
bool load_constant(nb::handle object, const nb::handle (&constants)[Count], Enum& out) {
  for (size_t i = 0; i < Count; ++i) {
    if (!object.is(constants[i])) continue;
    out = static_cast<Enum>(i);
    return true;
  }
  return false;
}

}  // namespace

bool load_number(nb::handle object, Scalar& out) {
  PyObject* number = object.ptr();
  if (PyBool_Check(number)) {
    out = number == Py_True;
  } else if (PyLong_Check(number)) {
    out = integer_value(number);
  } else if (PyFloat_Check(number)) {
    out = PyFloat_AS_DOUBLE(number);
  } else if (PyComplex_Check(number)) {
    out = std::complex(PyComplex_RealAsDouble(number), PyComplex_ImagAsDouble(number));
  } else if (is_numpy_scalar(object)) {
    // A long double's item is itself.
    const nb::object item = object.attr("item")();
    return !is_numpy_scalar(item) && load_number(item, out);
  } else {
    return false;
  }
  return true;
}

bool load(nb::handle object, BorrowedTensor& out) {
  out.tensor = unwrap(object);
  return out.tensor != nullptr;
}

bool load(nb::handle object, LoadedOperand& out) {
  if ((out.tensor = unwrap(object))) return true;
  if (Scalar number; load_number(object, number)) {
    out.converted = *Operand(number);
  } else if (is_numpy_array(object)) {
    out.converted = from_numpy("operand", object, Sharing::if_possible);
  } else {
    return false;
  }
  out.tensor = &out.converted;
  return true;
}

bool load(nb::handle object, MaybeTensor& out) {
  const Tensor* tensor = unwrap(object);
  if (tensor) out = {*tensor};
  return tensor || object.is_none();
}

bool load(nb::handle object, Tensors& out) {
  return load_items(object, out, [](nb::handle item, Tensors& list) {
    const Tensor* tensor = unwrap(item);
    if (tensor) list.push_back(*tensor);
    return tensor != nullptr;
  });
}

bool load(nb::handle object, std::vector<MaybeTensor>& out) {
  return load_items(object, out, [](nb::handle item, std::vector<MaybeTensor>& list) {
    return load(item, list.emplace_back());
  });
}

bool load(nb::handle object, Bound& out) {
  if (object.is_none()) return true;
  LoadedOperand operand;
  if (!load(object, operand)) return false;
  out = *operand.tensor;
  return true;
}

bool load(nb::handle object, Scalar& out) {
  const Tensor* tensor = unwrap(object);
  if (!tensor) return load_number(object, out);
  // Reading the number out of a tensor would drop its gradient or its tangent silently.
  if (tensor->dim() != 0 || tensor->requires_grad() || detail::has_tangent(*tensor)) return false;
  out = tensor->item();
  return true;
}

bool load(nb::handle object, int64_t& out) {
  if (PyLong_CheckExact(object.ptr())) {
    out = integer_value(object);
    return true;
  }
  if (const Tensor* tensor = unwrap(object)) {
    if (tensor->numel() != 1 || !is_integer(tensor->dtype())) return false;
    out = tensor->item<int64_t>();
    return true;
  }
  if (PyBool_Check(object.ptr()) || !PyIndex_Check(object.ptr())) return false;
  const nb::object integer = nb::steal(PyNumber_Index(object.ptr()));
  if (!integer.is_valid()) {
    if (!PyErr_ExceptionMatches(PyExc_TypeError)) throw nb::python_error();
    PyErr_Clear();
    return false;
  }
  out = integer_value(integer);
  return true;
}

bool load(nb::handle object, double& out) {
  Scalar number;
  if (!load(object, number) || is_complex(number.dtype())) return false;
  out = number.to<double>();
  return true;
}

bool load(nb::handle object, bool& out) {
  Scalar number;
  if (!PyBool_Check(object.ptr()) && !is_numpy_scalar(object)) return false;
  if (!load_number(object, number) || number.dtype() != bool_) return false;
  out = !number.equals(0);
  return true;
}

bool load(nb::handle object, Seed& out) {
  if (!PyIndex_Check(object.ptr())) return false;
  const nb::object seed = checked(PyNumber_Index(object.ptr()));
  RETAPE_CHECK(seed >= nb::int_(INT64_MIN) && seed <= nb::int_(UINT64_MAX), ValueError,
               "manual_seed: the seed does not fit in 64 bits");
  out.bits = PyLong_AsUnsignedLongLongMask(seed.ptr());
  return true;
}

bool load(nb::handle object, std::string_view& out) {
  if (!PyUnicode_Check(object.ptr())) return false;
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(object.ptr(), &size);
  if (!text) throw nb::python_error();
  out = {text, static_cast<size_t>(size)};
  return true;
}

bool load(nb::handle object, Shape& out) {
  return is_list_or_tuple(object) ? load_integers(object, out) : load(object, out.emplace_back(0));
}

bool load(nb::handle object, IntList& out) { return load_integers(object, out); }

bool load(nb::handle object, MaybeDims& out) {
  return object.is_none() || load(object, static_cast<Shape&>(out));
}

bool load(nb::handle object, DType& out) {
  static const std::pair<PyTypeObject*, DType> builtins[] = {{&PyBool_Type, bool_},
                                                             {&PyLong_Type, int64},
                                                             {&PyFloat_Type, float64},
                                                             {&PyComplex_Type, complex128}};
  if (load_constant(object, python_types.dtypes, out)) return true;
  for (const auto& [type, dtype] : builtins) {
    if (object.ptr() != reinterpret_cast<PyObject*>(type)) continue;
    out = dtype;
    return true;
  }
  return false;
}

bool load(nb::handle object, Device& out) {
  if (object.is(python_types.cpu)) return true;
  if (object.type().is(python_types.device)) return load(object.attr("_name"), out);
  if (std::string_view name; load(object, name)) {
    out = name;
  } else if (PyLong_CheckExact(object.ptr())) {
    out = fmt::format("cuda:{}", integer_value(object));
  } else {
    return false;
  }
  return true;
}

bool load(nb::handle object, MemoryFormat& out) {
  return load_constant(object, python_types.memory_formats, out);
}

bool load(nb::handle object, Generator*& out) {
  if (object.is_none()) return true;
  if (!nb::isinstance<Generator>(object) || !nb::inst_ready(object)) return false;
  out = nb::inst_ptr<Generator>(object);
  // Each replay of a graph draws from the generators that its ops were given.
  if (const nb::handle recording = CardScope::capture_owner(); !recording.is_none()) {
    recording.attr("generators").attr("append")(object);
  }
  return true;
}

int position_of(std::string_view parameter, std::string_view text,
                std::initializer_list<std::string_view> names) {
  const auto* found = std::ranges::find(names, text);
  if (found != names.end()) return static_cast<int>(found - names.begin());
  std::string listed;
  for (const std::string_view name : names) {
    listed += fmt::format("{}'{}'", listed.empty() ? "" : " or ", name);
  }
  detail::fail<ValueError>("{} must be {}, got '{}'", parameter, listed, text);
}

}  // namespace retape::python
