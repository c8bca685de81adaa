#include "tensor_object.h"

#include <utility>
#include <vector>

#include "function.h"

namespace retape::python {
namespace {

/// The payload of a Tensor object, and a link in a hash table of all of them. Chaining through the
/// payloads saves an allocation for each op. The GIL guards the table.
class Handle {
 public:
  Handle(Tensor tensor, PyObject* object) : tensor_(std::move(tensor)), object_(object) {
    if (count == buckets.size()) rehash(2 * count);
    link();
    ++count;
  }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() {
    Handle** place = &bucket(tensor_);
    while (*place != this) place = &(*place)->next_;
    *place = next_;
    --count;
  }

  const Tensor& tensor() const { return tensor_; }

  /// Skips an object that is being destroyed, which a weak reference's callback could ask for.
  static PyObject* find(const Tensor& tensor) {
    for (const Handle* handle = bucket(tensor); handle; handle = handle->next_) {
      if (handle->tensor_.is_same(tensor) && Py_REFCNT(handle->object_) > 0) return handle->object_;
    }
    return nullptr;
  }

 private:
  static Handle*& bucket(const Tensor& tensor) {
    const uint64_t mixed = reinterpret_cast<uintptr_t>(&tensor.impl()) * 0x9E3779B97F4A7C15U;
    return buckets[(mixed >> 32) & (buckets.size() - 1)];
  }

  static void rehash(size_t size) {
    for (Handle* handle : std::exchange(buckets, std::vector<Handle*>(size))) {
      while (handle) std::exchange(handle, handle->next_)->link();
    }
  }

  void link() { next_ = std::exchange(bucket(tensor_), this); }

  // Never destroyed, since an embedded interpreter may outlive static objects.
  static inline std::vector<Handle*>& buckets = *new std::vector<Handle*>(256);
  static inline size_t count = 0;

  Tensor tensor_;
  PyObject* object_;
  Handle* next_ = nullptr;
};

PyTypeObject* tensor_type = nullptr;

void construct(nb::handle object, Tensor&& tensor) {
  new (nb::inst_ptr<Handle>(object)) Handle(std::move(tensor), object.ptr());
  nb::inst_mark_ready(object);
}

}  // namespace

nb::handle define_tensor_type(nb::module_& module) {
  const nb::handle type =
      nb::class_<Handle>(module, "Tensor", nb::pooled(), nb::dynamic_attr(),
                         nb::is_weak_referenceable(), with_own_init(),
                         "A strided array with autograd. Its methods mean what PyTorch's do.")
          .release();
  tensor_type = reinterpret_cast<PyTypeObject*>(type.ptr());
  return type;
}

const Tensor* unwrap(nb::handle object) {
  if (!PyObject_TypeCheck(object.ptr(), tensor_type)) return nullptr;
  if (!nb::inst_ready(object)) raise(PyExc_TypeError, "this Tensor's __init__ has not run");
  return &nb::inst_ptr<Handle>(object)->tensor();
}

nb::object wrap(Tensor tensor) {
  if (!tensor.defined()) return nb::none();
  if (tensor.impl().use_count() > 1) {
    if (PyObject* object = Handle::find(tensor)) return nb::borrow(object);
  }
  nb::object object = nb::inst_alloc(reinterpret_cast<PyObject*>(tensor_type));
  construct(object, std::move(tensor));
  return object;
}

void initialize(nb::handle object, Tensor tensor) {
  if (!PyObject_TypeCheck(object.ptr(), tensor_type) || nb::inst_ready(object)) {
    raise(PyExc_TypeError, "Tensor.__init__ needs a new Tensor");
  }
  construct(object, std::move(tensor));
}

}  // namespace retape::python
