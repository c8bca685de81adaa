// The part of Walk that shows numbers, tensors, containers and instances.

#include "arguments.h"
#include "compile/walk.h"
#include "tensor_object.h"

namespace retape::python {
namespace {

constexpr int deepest_walk = 256;

/// Null if the object has none. Unlike `vars`, it gives no tensor a dict.
PyObject* attributes_of(PyObject* object) {
  PyObject** slot = _PyObject_GetDictPtr(object);
  return slot ? *slot : nullptr;
}

}  // namespace

void Walk::refuse(const char* reason) {
  if (!watch_->refusal) watch_->refuse(reason);
  left_ = -1;
}

bool Walk::has_room_for(int64_t objects) {
  if (objects > left_) refuse("it can reach too many Python objects to watch them at each call");
  return !is_stopped();
}

/// An object that was shown before is shown as its number, which also tells what aliases what.
bool Walk::is_new(PyObject* object, int role) {
  const uint64_t number = seen_.add(reinterpret_cast<const char*>(object) + role);
  watch_->word(number);
  if (number == 0) held_.push_back(nb::borrow(object));
  return number == 0;
}

// Python keeps a string's hash, which is 64 bits of a keyed SipHash.
[[gnu::flatten]] void Walk::show_text(PyObject* text) {
  watch_->word(PyUnicode_GET_LENGTH(text) + 1);
  watch_->word(PyUnicode_Type.tp_hash(text));
}

/// Shows a number or a string, also of a subclass, and returns false for anything else.
bool Walk::show_plain(PyObject* object) {
  if (PyUnicode_Check(object)) {
    show_text(object);
  } else if (PyLong_Check(object)) {
    int overflow = 0;
    watch_->word(PyLong_AsLongLongAndOverflow(object, &overflow));
    watch_->word(overflow);
    if (overflow != 0) show_text(checked(PyNumber_ToBase(object, 16)).ptr());
  } else if (PyFloat_Check(object)) {
    watch_->number(PyFloat_AS_DOUBLE(object));
  } else {
    return false;
  }
  return true;
}

[[gnu::flatten]] void Walk::show(PyObject* object) {
  if (!has_room_for(1)) return;
  --left_;
  if (!object || object == Py_None || PyBool_Check(object)) return watch_->address(object);
  PyTypeObject* type = Py_TYPE(object);
  watch_->address(type);
  if (type == &PyUnicode_Type || type == &PyLong_Type || type == &PyFloat_Type) {
    show_plain(object);
    return;
  }
  if (depth_ == deepest_walk) return refuse("the Python objects that it reaches nest too deeply");
  // A plan may run Python code, and so let another thread take the object out of its container.
  const nb::object held = nb::borrow(object);
  ++depth_;
  if (type == &PyTuple_Type) {
    show_items(object);
  } else if (type == &PyList_Type || type == &PyDict_Type || type == &PySet_Type) {
    if (is_new(object)) show_contents(object);
  } else if (type == &PyFunction_Type) {
    show_function(object);
  } else if (type == &PyMethod_Type) {
    show(PyMethod_GET_FUNCTION(object));
    show(PyMethod_GET_SELF(object));
  } else if ((PyCFunction_CheckExact(object) || PyCMethod_CheckExact(object)) &&
             (!PyCFunction_GET_SELF(object) || PyModule_Check(PyCFunction_GET_SELF(object)))) {
    show_constant(object);
  } else {
    show_instance(object, plans_.of_instances(survey_, type));
  }
  --depth_;
}

void Walk::show_instance(PyObject* object, const WatchPlan& plan) {
  if (plan.kind == WatchPlan::Kind::hooks && PyDict_GET_SIZE(object) == 0) return;
  if (plan.refusal) return refuse(plan.refusal);
  if (plan.is_users) show_class(Py_TYPE(object), false);
  if (plan.kind == WatchPlan::Kind::constant) return show_constant(object);
  if (!is_new(object)) return;
  if (plan.kind == WatchPlan::Kind::value) show_contents(object);
  if (plan.parts) {
    show_parts(object, plan);
    if (PyObject_CheckBuffer(object)) note_buffer(object);
  }
  if (plan.attributes == WatchPlan::Attributes::none) return;
  if (PyObject* attributes = attributes_of(object)) {
    show_attributes(attributes,
                    {plan.attributes == WatchPlan::Attributes::all, plan.names, plan.ignored});
  } else {
    watch_->word(0);
  }
  if (plan.kind == WatchPlan::Kind::optimizer) show_optimizer(object);
}

void Walk::show_contents(PyObject* object) {
  if (PyDict_Check(object)) return show_dict(object);
  if (is_list_or_tuple(object)) return show_items(object);
  if (const Tensor* tensor = PySet_CheckExact(object) ? nullptr : unwrap(object)) {
    watch_->tensor(*tensor);
    work_ += tensor->device().is_cpu() ? tensor->numel() : long_work;
  } else if (PyAnySet_Check(object)) {
    const Py_ssize_t size = PySet_GET_SIZE(object);
    watch_->word(size);
    if (size > 0 && has_room_for(size)) show(checked(PySequence_Tuple(object)).ptr());
  } else if (!show_plain(object) && nb::inst_check(object) && nb::isinstance<Generator>(object) &&
             nb::inst_ready(object)) {
    watch_->generator(*nb::inst_ptr<Generator>(object));
  }
}

[[gnu::noinline]] void Walk::show_items(PyObject* sequence) {
  watch_->word(PySequence_Fast_GET_SIZE(sequence));
  if (!has_room_for(PySequence_Fast_GET_SIZE(sequence))) return;
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(sequence) && !is_stopped(); ++i) {
    show(PySequence_Fast_GET_ITEM(sequence, i));
  }
}

[[gnu::noinline]] void Walk::show_dict(PyObject* dict) {
  watch_->word(PyDict_GET_SIZE(dict));
  if (!has_room_for(PyDict_GET_SIZE(dict))) return;
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t position = 0; !is_stopped() && PyDict_Next(dict, &position, &key, &value);) {
    const nb::object held = nb::borrow(value);
    show(key);
    show(value);
  }
}

[[gnu::noinline]] void Walk::show_parts(PyObject* object, const WatchPlan& plan) {
  if (!plan.parts || is_stopped()) return;
  const nb::object parts = checked(PyObject_CallOneArg(plan.parts, object));
  if (PyUnicode_Check(parts.ptr())) return refuse(lasting_text(nb::str(parts).c_str()));
  show(parts.ptr());
}

}  // namespace retape::python
