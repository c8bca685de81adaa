// DLPack's capsules. A consumer renames the capsule, and then owes the call of the deleter.

#include "retape/io/dlpack.h"

#include "table.h"

namespace retape::python {
namespace {

struct CapsuleNames {
  const char* fresh;
  const char* used;
};

template <class Managed>
constexpr CapsuleNames names = {"dltensor", "used_dltensor"};
template <>
constexpr CapsuleNames names<DLManagedTensorVersioned> = {"dltensor_versioned",
                                                          "used_dltensor_versioned"};

template <class Managed>
Managed* unconsumed(PyObject* capsule) {
  const char* name = names<Managed>.fresh;
  return PyCapsule_IsValid(capsule, name)
             ? static_cast<Managed*>(PyCapsule_GetPointer(capsule, name))
             : nullptr;
}

template <class Managed>
nb::object capsule_of(Managed* managed) {
  PyObject* capsule = PyCapsule_New(managed, names<Managed>.fresh, [](PyObject* self) {
    const nb::error_scope keep_error;
    release_dlpack(unconsumed<Managed>(self));
  });
  if (!capsule) release_dlpack(managed);
  return checked(capsule);
}

template <class Managed>
Tensor consume(PyObject* capsule) {
  auto* managed = unconsumed<Managed>(capsule);
  if (!managed) return {};
  PyCapsule_SetName(capsule, names<Managed>.used);
  return from_dlpack(managed);
}

Tensor from_capsule(nb::handle capsule) {
  Tensor tensor = consume<DLManagedTensorVersioned>(capsule.ptr());
  if (!tensor.defined()) tensor = consume<DLManagedTensor>(capsule.ptr());
  if (tensor.defined()) return tensor;
  RETAPE_CHECK(!PyCapsule_CheckExact(capsule.ptr()), ValueError,
               "from_dlpack: the capsule is not DLPack's, or it has been used already");
  raise(PyExc_TypeError,
        fmt::format("from_dlpack: expected a capsule or an object with __dlpack__, got {}",
                    class_of(capsule)));
}

}  // namespace

void bind_dlpack(const Table& table) {
  const Table dlpack = table.submodule("_dlpack");
  dlpack.function("to_capsule(tensor, copy)",
                  [](In x, bool copy) { return capsule_of(to_dlpack(x, {copy})); });
  dlpack.function("to_legacy_capsule(tensor, copy)",
                  [](In x, bool copy) { return capsule_of(to_legacy_dlpack(x, {copy})); });
  dlpack.function("from_capsule(capsule)", from_capsule);
}

}  // namespace retape::python
