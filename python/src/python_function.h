#pragma once

#include <memory>

#include "arguments.h"
#include "results.h"

// Python functions that C++ keeps and calls, on any thread, with or without the GIL.

namespace retape::python {

/// Holds the GIL for a call into Python.
class IntoPython {
 public:
  IntoPython() = default;
  IntoPython(const IntoPython&) = delete;
  IntoPython& operator=(const IntoPython&) = delete;
  ~IntoPython() { current = enclosing_; }

  /// Numbers the call that this thread is innermost in; 0 if there is none.
  static inline thread_local uint64_t current = 0;

 private:
  static inline thread_local uint64_t calls = 0;

  uint64_t enclosing_ = std::exchange(current, ++calls);
  nb::gil_scoped_acquire gil_;
};

/// A reference that can be copied and dropped without the GIL.
class Kept {
 public:
  explicit Kept(nb::handle object) : object_(object.inc_ref().ptr(), release) {}
  nb::handle operator*() const { return object_.get(); }

 private:
  static void release(PyObject* object) {
    if (!nb::is_alive()) return;
    const nb::gil_scoped_acquire gil;
    Py_DECREF(object);
  }

  std::shared_ptr<PyObject> object_;
};

/// What a Python function returned, as a T.
template <class T>
T returned(nb::handle object, const char* expected) {
  T value;
  if (!load(object, value)) {
    raise(PyExc_TypeError, fmt::format("expected {}, got {}", expected, class_of(object)));
  }
  return value;
}

inline Tensor returned_tensor(nb::handle object) {
  return returned<MaybeTensor>(object, "a tensor or None");
}

inline Tensors returned_tensors(nb::handle object) {
  const auto list = returned<std::vector<MaybeTensor>>(object, "a sequence of tensors");
  return {list.begin(), list.end()};
}

/// For a Python function from a tuple of tensors to a sequence of them.
inline auto on_tensors(nb::handle function) {
  return [kept = Kept(function)](const Tensors& inputs) {
    const IntoPython inside;
    return returned_tensors((*kept)(to_python(inputs)));
  };
}

/// A capsule that owns a C++ value, and the value in one.
template <class T>
nb::object boxed(T value) {
  return nb::capsule(new T(std::move(value)), typeid(T).name(),
                     [](void* held) noexcept { delete static_cast<T*>(held); });
}

template <class T>
T& unboxed(nb::handle capsule) {
  void* value = PyCapsule_GetPointer(capsule.ptr(), typeid(T).name());
  if (!value) throw nb::python_error();
  return *static_cast<T*>(value);
}

}  // namespace retape::python
