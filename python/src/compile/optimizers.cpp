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

/// That of the C++ optimiser, which now has the settings in `groups`; invalid if it cannot.
nb::object current_capsule(nb::handle optimizer, nb::handle groups) {
  static PyObject* const native_name = interned("_native");
  static PyObject* const capsule_name = interned("capsule");
  const nb::object native = nb::getattr(optimizer, native_name, nb::none());
  if (native.is_none() || !PyList_CheckExact(groups.ptr())) return {};
  const nb::object capsule = nb::getattr(native, capsule_name);
  return push_settings(unboxed<KeptOptimizer>(capsule), groups) ? capsule : nb::object();
}

}  // namespace

// A schedule changes the rate and the momentum at every step. Kernels read those from tensors of
// the C++ optimiser, so they need not be words unless other code can read them too.
void Walk::show_optimizer(PyObject* optimizer) {
  static PyObject* const groups_name = interned("param_groups");
  static PyObject* const state_name = interned("state");
  static PyObject* const steps = interned("*step");
  if (is_stopped()) return;
  // The closure of L-BFGS only drops gradients, while the state changes in every step.
  if (is_mentioned(steps) || is_mentioned(state_name) || reads_any_name_) {
    watch_->mark("an optimiser's state", argument_);
    show(nb::getattr(optimizer, state_name).ptr());
  }
  watch_->mark("an optimiser's settings", argument_);
  const nb::object groups = nb::getattr(optimizer, groups_name);
  nb::object capsule = current_capsule(optimizer, groups);
  if (!capsule) {
    nb::handle(optimizer).attr("_prepare")();
    capsule = current_capsule(optimizer, groups);
  }
  watch_->word(capsule ? 1 : 2);
  if (!capsule) return show(groups.ptr());
  const auto& native = optimizers_.emplace_back(unboxed<KeptOptimizer>(capsule).optimizer);
  native->show_state(*watch_);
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
