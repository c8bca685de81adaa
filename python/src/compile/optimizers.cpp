// The part of Walk that shows the built-in optimisers.

#include "compile/walk.h"
#include "kept_optimizer.h"
#include "python_function.h"

namespace retape::python {
namespace {

bool is_followed_key(PyObject* key) {
  if (!PyUnicode_CheckExact(key)) return false;
  std::string_view name;
  return load(key, name) && (name == "lr" || name == "momentum" || name == "betas");
}

}  // namespace

// A schedule changes the rate and the momentum at every step. Kernels read those from tensors of
// the C++ optimiser, so they need not be words unless other code can read them too.
void Walk::show_optimizer(PyObject* attributes) {
  static PyObject* const groups_name = interned("param_groups");
  static PyObject* const native_name = interned("_native");
  static PyObject* const capsule_name = interned("capsule");
  const nb::object groups = nb::borrow(PyDict_GetItem(attributes, groups_name));
  const nb::handle native = PyDict_GetItem(attributes, native_name);
  watch_->mark("an optimiser", argument_);
  if (!native || native.is_none() || !groups || !PyList_CheckExact(groups.ptr())) {
    return show(groups.ptr());
  }
  held_.push_back(nb::getattr(native, capsule_name));
  auto& kept = unboxed<KeptOptimizer>(held_.back());
  const bool is_current = push_settings(kept, groups);
  watch_->word(is_current ? 1 : 2);
  if (!is_current) return show(groups.ptr());
  held_.push_back(boxed(kept.optimizer));
  kept.optimizer->show_state(*watch_);
  if (is_mentioned(groups_name)) return show(groups.ptr());
  for (const nb::handle group : nb::borrow<nb::list>(groups)) {
    const nb::object held = nb::borrow(group);
    PyObject* key = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t position = 0; PyDict_Next(group.ptr(), &position, &key, &value);) {
      if (is_followed_key(key)) continue;
      show(key);
      show(value);
    }
    watch_->word(0);
  }
}

}  // namespace retape::python
