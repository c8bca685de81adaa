#include "nested.h"

#include <algorithm>

#include "gil.h"
#include "numpy.h"
#include "results.h"

namespace retape::python {
namespace {

/// Reads nested sequences, and promotes the dtypes of whatever they hold.
class Reader {
 public:
  Reader(std::string_view op, MaybeDType wanted) : op_(op), wanted_(wanted) {}

  Nested read(nb::handle data, int64_t depth = 0) {
    PyObject* object = data.ptr();
    if (!is_list_or_tuple(data)) {
      if (wanted_ && is_inexact(*wanted_) && PyLong_CheckExact(object)) return widened(data);
      if (Scalar number; load_number(data, number)) {
        const bool is_plain = PyFloat_CheckExact(object) || PyLong_Check(object);
        if (!wanted_)
          note(!is_plain && is_numpy_scalar(data) ? numpy_dtype(op_, data)
                                                  : number.literal_dtype());
        return number;
      }
      if (const Tensor* tensor = unwrap(data)) {
        // As in PyTorch, a tensor of one element counts as a number.
        return read_tensor(tensor->numel() == 1 ? tensor->detach().view({}) : *tensor);
      }
      if (is_numpy_array(data)) return read_tensor(numpy_values(op_, data, wanted_));
      RETAPE_CHECK(is_sequence(data), DTypeError,
                   "{}: expected numbers or sequences of them, got {}", op_, class_of(data));
    }
    RETAPE_CHECK(depth < max_rank, ValueError, "{}: the lists nest more than {} deep", op_,
                 max_rank);
    const auto items = nb::steal<nb::tuple>(checked(PySequence_Tuple(object)).release());
    std::vector<Nested> list;
    list.reserve(items.size());
    for (const nb::handle item : items) list.push_back(read(item, depth + 1));
    return Nested(std::move(list));
  }

  MaybeDType dtype() const { return wanted_ ? wanted_ : seen_; }

 private:
  // A float holds integers that int64 does not.
  static double widened(nb::handle integer) {
    const double value = PyLong_AsDouble(integer.ptr());
    if (value == -1 && PyErr_Occurred()) throw nb::python_error();
    return value;
  }

  void note(DType dtype) {
    if (seen_ != dtype) seen_ = seen_ ? promote_types(*seen_, dtype) : dtype;
  }

  Nested read_tensor(const Tensor& tensor) {
    note(tensor.dtype());
    return Reader(op_, tensor.dtype()).read(to_list(tensor));
  }

  std::string_view op_;
  MaybeDType wanted_;
  MaybeDType seen_;
};

nb::object list_at(const Tensor& tensor, const std::byte* first, int64_t dim) {
  if (dim == tensor.dim()) return to_python(Scalar::load(tensor.dtype(), first));
  const int64_t size = tensor.shape()[dim];
  const int64_t step = tensor.numel() == 0 ? 0 : tensor.stride()[dim] * tensor.element_size();
  nb::object list = checked(PyList_New(size));
  for (int64_t i = 0; i < size; ++i) {
    PyObject* item = list_at(tensor, first + i * step, dim + 1).release().ptr();
    PyList_SET_ITEM(list.ptr(), i, item);
  }
  return list;
}

/// The tensor that `data` is or can be shown as; undefined for numbers and lists.
Tensor existing(std::string_view op, nb::handle data, MaybeDType wanted) {
  if (const Tensor* tensor = unwrap(data)) return *tensor;
  return is_numpy_array(data) ? numpy_values(op, data, wanted) : Tensor();
}

/// To a recorder an array's values are the program's own, like those of a list. A compiled function
/// watches the array, and so can keep them as a constant.
Tensor recorded_copy(const Tensor& array) {
  Tensor values = empty(array.shape(), {.dtype = array.dtype(), .device = Device()});
  std::copy_n(array.impl().data(), array.numel() * array.element_size(), values.impl().data());
  detail::record_host_write(*values.impl().storage);
  return values;
}

Tensor converted(const Tensor& source, MaybeDType dtype, MaybeDevice device) {
  return source.to(device.value_or(source.device()), dtype.value_or(source.dtype()));
}

Tensor from_lists(std::string_view op, nb::handle data, TensorOptions options) {
  Reader reader(op, options.dtype);
  const Nested values = reader.read(data);
  options.dtype = reader.dtype();
  const WithoutGil scope(is_large({}, options.device));
  return tensor(values, options);
}

}  // namespace

bool is_sequence(nb::handle object) {
  return PySequence_Check(object.ptr()) && !PyUnicode_Check(object.ptr()) &&
         !PyBytes_Check(object.ptr()) && !is_numpy_scalar(object);
}

Tensor as_tensor(std::string_view op, nb::handle data, MaybeDType dtype, MaybeDevice device) {
  const Tensor source = existing(op, data, dtype);
  if (!source.defined()) return from_lists(op, data, {.dtype = dtype, .device = device});
  const WithoutGil scope(is_large(source, device));
  return converted(source, dtype, device);
}

Tensor copy_of(std::string_view op, nb::handle data, const TensorOptions& options) {
  const Tensor source = existing(op, data, options.dtype);
  if (!source.defined()) return from_lists(op, data, options);
  const WithoutGil scope(is_large(source, options.device));
  const bool is_constant =
      detail::is_recording_kernels() && is_numpy_array(data) && source.is_contiguous();
  const Tensor values = is_constant ? recorded_copy(source) : source.detach();
  const Tensor result = converted(values, options.dtype, options.device);
  return (result.is_same(values) ? result.clone() : result).requires_grad_(options.requires_grad);
}

Tensor on_host(const Tensor& tensor) {
  const WithoutGil scope(!tensor.device().is_cpu());
  return detail::read_on_host(tensor);
}

nb::object to_list(const Tensor& tensor) {
  const Tensor values = on_host(tensor);
  return list_at(values, static_cast<const std::byte*>(values.data_ptr()), 0);
}

}  // namespace retape::python
