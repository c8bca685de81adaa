#include "numpy.h"

#include <memory>

#include "retape/tensor.h"

namespace retape::python {
namespace {

bool is_numpy_instance(nb::handle object, const char* class_name, PyTypeObject*& cached) {
  if (!cached) {
    static PyObject* const numpy_name = PyUnicode_InternFromString("numpy");
    PyObject* numpy = PyDict_GetItem(PyImport_GetModuleDict(), numpy_name);
    if (!numpy) return false;
    nb::object type = nb::getattr(numpy, class_name, nb::none());
    if (!type.is_type()) return false;
    cached = reinterpret_cast<PyTypeObject*>(type.release().ptr());
  }
  return PyObject_TypeCheck(object.ptr(), cached);
}

/// Holds an array's memory in place. The last tensor on it may go on any thread.
struct Buffer : Py_buffer {
  explicit Buffer(nb::handle array) : Py_buffer() {
    if (PyObject_GetBuffer(array.ptr(), this, PyBUF_STRIDES) < 0) throw nb::python_error();
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() {
    if (!Py_IsInitialized()) return;
    const PyGILState_STATE state = PyGILState_Ensure();
    PyBuffer_Release(this);
    PyGILState_Release(state);
  }
};

const char* obstacle_to_sharing(nb::handle array, const Buffer& buffer, DType dtype) {
  if (!array.attr("dtype").attr("isnative").is(Py_True)) return "its byte order is not native";
  if (reinterpret_cast<uintptr_t>(buffer.buf) % element_size(to_real(dtype)) != 0) {
    return "its data is not aligned";
  }
  for (int d = 0; d < buffer.ndim; ++d) {
    if (buffer.shape[d] <= 1 || buffer.len == 0) continue;
    if (buffer.strides[d] < 0) return "it has a negative stride";
    if (buffer.strides[d] % buffer.itemsize != 0)
      return "a stride is not a whole number of elements";
  }
  return nullptr;
}

}  // namespace

bool is_numpy_array(nb::handle object) {
  static PyTypeObject* type = nullptr;
  return is_numpy_instance(object, "ndarray", type);
}

bool is_numpy_scalar(nb::handle object) {
  static PyTypeObject* type = nullptr;
  return is_numpy_instance(object, "generic", type);
}

DType numpy_dtype(std::string_view op, nb::handle object) {
  static constexpr std::string_view codes[dtype_count] = {"b1", "u1", "i1", "i2", "i4", "i8",
                                                          "f2", "",   "f4", "f8", "c8", "c16"};
  const nb::object dtype = object.attr("dtype");
  const nb::str order_and_code(dtype.attr("str"));
  for (int i = 0; i < dtype_count; ++i) {
    if (codes[i] == order_and_code.c_str() + 1) return static_cast<DType>(i);
  }
  raise(PyExc_TypeError, fmt::format("{}: no dtype holds NumPy's {}; convert it with astype", op,
                                     nb::str(dtype).c_str()));
}

Tensor from_numpy(std::string_view op, nb::handle array, Sharing sharing) {
  const DType dtype = numpy_dtype(op, array);
  auto buffer = std::make_unique<Buffer>(array);
  if (const char* obstacle = obstacle_to_sharing(array, *buffer, dtype)) {
    RETAPE_CHECK(sharing == Sharing::if_possible, ValueError,
                 "{}: the array cannot be shared, since {}; as_tensor copies such an array", op,
                 obstacle);
    const nb::object native = array.attr("dtype").attr("newbyteorder")("=");
    return from_numpy(op, array.attr("astype")(native, "C"), Sharing::required);
  }
  Shape shape;
  Strides strides;
  for (int d = 0; d < buffer->ndim; ++d) {
    shape.push_back(buffer->shape[d]);
    strides.push_back(std::abs(buffer->strides[d]) / buffer->itemsize);
  }
  const BlobOptions options = {.strides = strides,
                               .deleter = [](void* held) { delete static_cast<Buffer*>(held); },
                               .context = buffer.get()};
  Tensor tensor = buffer->readonly
                      ? from_blob(static_cast<const void*>(buffer->buf), shape, dtype, options)
                      : from_blob(buffer->buf, shape, dtype, options);
  static_cast<void>(buffer.release());  // NOLINT(bugprone-unused-return-value): the tensor has it
  return tensor;
}

Tensor numpy_values(std::string_view op, nb::handle array, std::optional<DType> wanted) {
  const nb::str order_and_code(array.attr("dtype").attr("str"));
  const std::string_view code = order_and_code.c_str() + 1;
  if (!wanted || code[0] != 'u' || code == "u1") return from_numpy(op, array, Sharing::if_possible);
  const char* float_code = to_real(*wanted) == float64 ? "f8" : "f4";
  const bool is_integer = !is_inexact(*wanted) && *wanted != bool_;
  Tensor values =
      from_numpy(op, array.attr("astype")(is_integer ? "i8" : float_code), Sharing::required);
  RETAPE_CHECK(!is_integer || code != "u8" || !(values < 0).any().item<bool>(), ValueError,
               "{}: the array holds an integer beyond int64; ask for a floating-point dtype", op);
  return values;
}

}  // namespace retape::python
