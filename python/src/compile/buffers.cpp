// The part of Walk that finds arrays on the memory of tensors.

#include "compile/walk.h"

namespace retape::python {

void Walk::note_buffer(PyObject* object) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(object, &buffer, PyBUF_STRIDES) < 0) return PyErr_Clear();
  const auto* first = static_cast<const std::byte*>(buffer.buf);
  const std::byte* last = first;
  for (int d = 0; buffer.strides && d < buffer.ndim; ++d) {
    (buffer.strides[d] < 0 ? first : last) += (buffer.shape[d] - 1) * buffer.strides[d];
  }
  if (buffer.len > 0) buffers_.emplace_back(first, last + buffer.itemsize);
  PyBuffer_Release(&buffer);
}

/// An array's values stand for it only if no kernel can change them in the middle of the call.
void Walk::check_buffers() {
  for (const auto& [begin, end] : buffers_) {
    for (const detail::TensorImpl* tensor : watch_->tensors) {
      const detail::Storage& storage = *tensor->storage;
      if (begin < storage.data() + storage.bytes() && storage.data() < end) {
        return refuse("it can reach both a tensor and a NumPy array on the same memory");
      }
    }
  }
}

}  // namespace retape::python
