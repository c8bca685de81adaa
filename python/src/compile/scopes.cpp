// The part of Walk that shows what has names: arguments, functions, classes and modules.

#include <algorithm>

#include "compile/walk.h"

namespace retape::python {
namespace {

constexpr int64_t most_objects = 1 << 17;

bool is_among(PyObject* name, PyObject* tuple) {
  if (!tuple) return false;
  PyObject** first = PySequence_Fast_ITEMS(tuple);
  return std::ranges::count(first, first + PyTuple_GET_SIZE(tuple), name) > 0;
}

bool is_dunder(PyObject* name) {
  return PyUnicode_GET_LENGTH(name) > 4 && PyUnicode_READ_CHAR(name, 0) == '_' &&
         PyUnicode_READ_CHAR(name, 1) == '_' &&
         PyUnicode_READ_CHAR(name, PyUnicode_GET_LENGTH(name) - 1) == '_';
}

bool is_constructor(PyObject* name) {
  static PyObject* const names[] = {interned("__init__"), interned("__new__"),
                                    interned("__post_init__")};
  return std::ranges::count(names, name) > 0;
}

const char* kind_of(PyObject* value, const char* otherwise) {
  return value && PyFloat_CheckExact(value) ? "a plain number" : otherwise;
}

}  // namespace

Walk::Walk(WatchPlans& plans, nb::handle survey) : plans_(plans), survey_(survey) {
  static PyObject* const name = interned("mentioned");
  mentioned_ = nb::getattr(survey, name);
  held_.reserve(2 * plans.usual_count);
}

void Walk::show_call(detail::Watch& watch, nb::handle function, nb::handle arguments,
                     nb::handle keywords) {
  static PyObject* const any_name = interned("*");
  watch_ = &watch;
  const size_t sizes[] = {watch.words.size(), watch.tensors.size(), watch.generators.size(),
                          watch.objects.size(), watch.marks.size()};
  const char* const refusal = watch.refusal;
  for (;;) {
    const Py_ssize_t known_names = PySet_GET_SIZE(mentioned_.ptr());
    reads_any_name_ = is_mentioned(any_name);
    left_ = most_objects;
    seen_.reset(plans_.usual_count);
    depth_ = 0;
    work_ = 0;
    argument_ = 0;
    watch.mark("the number of arguments", -1);
    watch.word(nb::len(arguments));
    for (const nb::handle argument : nb::borrow<nb::tuple>(arguments)) {
      watch.mark(kind_of(argument.ptr(), "a value"), argument_);
      show(argument.ptr());
      ++argument_;
    }
    argument_ = -1;
    for (const auto [name, value] : nb::borrow<nb::dict>(keywords)) {
      show_named("an argument", name.ptr(), value.ptr());
    }
    watch.word(0);
    watch.mark("the function", -1);
    show(function.ptr());
    check_buffers();
    plans_.usual_count = seen_.count();
    buffers_.clear();
    // Code that is met for the first time may read attributes that were passed over.
    if (PySet_GET_SIZE(mentioned_.ptr()) == known_names) return;
    watch.words.resize(sizes[0]);
    watch.tensors.resize(sizes[1]);
    watch.generators.resize(sizes[2]);
    watch.objects.resize(sizes[3]);
    watch.marks.resize(sizes[4]);
    watch.refusal = refusal;
  }
}

nb::object Walk::reached() const {
  nb::set ids;
  for (const nb::object& object : held_) ids.add(reinterpret_cast<uintptr_t>(object.ptr()));
  return ids;
}

bool Walk::is_mentioned(PyObject* name) const {
  return PySet_Contains(mentioned_.ptr(), name) == 1;
}

[[gnu::flatten]] void Walk::show_named(const char* kind, PyObject* name, PyObject* value) {
  if (is_stopped()) return;
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(name, &size);
  if (!text) throw nb::python_error();
  held_.push_back(nb::borrow(name));
  watch_->mark(kind_of(value, kind), argument_, {text, static_cast<size_t>(size)});
  show_text(name);
  show(value);
}

[[gnu::flatten]] void Walk::show_attributes(PyObject* dict, const Filter& filter) {
  const nb::object held = nb::borrow(dict);
  const size_t marks = watch_->marks.size();
  PyObject* name = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t position = 0;
       dict && !is_stopped() && PyDict_Next(dict, &position, &name, &value);) {
    if (!PyUnicode_CheckExact(name) || is_among(name, filter.ignored)) continue;
    if (filter.takes_all || is_mentioned(name) || (reads_any_name_ && !is_dunder(name)) ||
        (filter.names && PySet_Contains(filter.names, name) == 1) ||
        (filter.constructs && is_constructor(name))) {
      show_named("an attribute", name, value);
    }
  }
  // What follows belongs to the owner again.
  if (watch_->marks.size() > marks) {
    const detail::Watch::Mark owner = watch_->marks[marks - 1];
    watch_->mark(owner.kind, owner.argument, owner.name);
  }
  watch_->word(0);
}

void Walk::show_constant(PyObject* object) {
  const WatchPlan& plan = plans_.of_constant(survey_, object);
  if (plan.refusal) return refuse(plan.refusal);
  watch_->address(object);
  show_parts(object, plan);
  if (!plan.is_users) return;
  if (PyType_Check(object)) return show_class(reinterpret_cast<PyTypeObject*>(object), true);
  if (is_new(object)) show_attributes(PyModule_GetDict(object), {false, plan.names});
}

/// With `constructs` the code may make an instance, and otherwise it only has one.
void Walk::show_class(PyTypeObject* type, bool constructs) {
  if (!is_new(reinterpret_cast<PyObject*>(type), constructs ? 2 : 1)) return;
  const WatchPlan& plan = plans_.of_constant(survey_, reinterpret_cast<PyObject*>(type));
  if (plan.refusal) return refuse(plan.refusal);
  for (Py_ssize_t i = 0; plan.class_methods && i < PyTuple_GET_SIZE(plan.class_methods); ++i) {
    constructs = constructs || is_mentioned(PyTuple_GET_ITEM(plan.class_methods, i));
  }
  const Filter filter = {false, plan.names, nullptr, constructs};
  for (const nb::handle base : nb::borrow<nb::tuple>(type->tp_mro)) {
    const WatchPlan& own = plans_.of_constant(survey_, base.ptr());
    if (own.refusal) return refuse(own.refusal);
    watch_->address(base.ptr());
    if (own.is_users) show_attributes(reinterpret_cast<PyTypeObject*>(base.ptr())->tp_dict, filter);
  }
}

void Walk::show_function(PyObject* function) {
  static PyObject* const class_cell = interned("__class__");
  if (!is_new(function)) return;
  const WatchPlan& plan = plans_.of_function(survey_, function);
  if (plan.refusal) return refuse(plan.refusal);
  watch_->address(PyFunction_GET_CODE(function));
  // A library's decorator keeps the user's function in a cell, so all closures are followed.
  PyObject* cells = PyFunction_GET_CLOSURE(function);
  const Py_ssize_t cell_count = cells ? PyTuple_GET_SIZE(cells) : 0;
  for (Py_ssize_t i = 0; i < cell_count; ++i) {
    PyObject* name = PyTuple_GET_ITEM(plan.names, i);
    PyObject* value = PyCell_GET(PyTuple_GET_ITEM(cells, i));
    if (name != class_cell || !value || !PyType_Check(value)) {
      show_named("a captured variable", name, value);
    } else if (plan.is_users) {
      show_class(reinterpret_cast<PyTypeObject*>(value), false);  // for super()
    }
  }
  if (!plan.is_users) return;
  for (Py_ssize_t i = cell_count; i < PyTuple_GET_SIZE(plan.names); ++i) {
    PyObject* name = PyTuple_GET_ITEM(plan.names, i);
    PyObject* value = PyDict_GetItem(PyFunction_GET_GLOBALS(function), name);
    PyObject* builtins = reinterpret_cast<PyFunctionObject*>(function)->func_builtins;
    show_named("a global", name, value ? value : PyDict_GetItem(builtins, name));
  }
  watch_->mark("a function's defaults, imports or attributes", argument_);
  show(PyFunction_GET_DEFAULTS(function));
  show(PyFunction_GET_KW_DEFAULTS(function));
  show_parts(function, plan);
  show_attributes(reinterpret_cast<PyFunctionObject*>(function)->func_dict, {false});
}

}  // namespace retape::python
