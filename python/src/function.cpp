#include "function.h"

#include <fmt/core.h>
#include <structmember.h>

#include <cstddef>

#include "retape/core/kernel_recorder.h"
#include "signature.h"

namespace retape::python {
namespace {

struct Overload {
  Signature signature;
  Body body;
  nb::object named_tuple;  ///< the class of the result, if it is one of retape.return_types
};

struct Definition {
  std::string qualified_name;
  nb::object module_name;
  OnMismatch on_mismatch = OnMismatch::raise;
  std::vector<Overload> overloads;
};

struct FunctionObject {
  PyObject base;
  vectorcallfunc vectorcall;
  Definition* definition;
};

PyTypeObject* function_type = nullptr;

Definition& definition_of(nb::handle function) {
  return *reinterpret_cast<FunctionObject*>(function.ptr())->definition;
}

nb::object try_overload(const Overload& overload, const Call& call, std::string* why) {
  Matched matched;
  if (!overload.signature.match(call, matched, why)) return {};
  if (overload.body.host_effect) detail::note_host_effect(overload.body.host_effect);
  size_t loaded = 0;
  nb::object result = overload.body.invoke(overload.body, matched.values, loaded);
  if (!result.is_valid()) {
    if (why) *why = overload.signature.refusal(loaded, matched.values[loaded]);
  } else if (overload.named_tuple.is_valid()) {
    return overload.named_tuple(result);
  }
  return result;
}

// Tries the overloads again, this time asking each for its reason.
[[gnu::cold]] nb::object explain_mismatch(const Definition& function, const Call& call) {
  const std::string& name = function.qualified_name;
  std::string why;
  std::string message = name + "(): the arguments fit none of these:";
  for (const Overload& overload : function.overloads) {
    if (nb::object result = try_overload(overload, call, &why); result.is_valid()) return result;
    message += fmt::format("\n  {}{}\n    {}", name, overload.signature.text(), why);
  }
  raise(PyExc_TypeError, function.overloads.size() == 1 ? name + "(): " + why : message);
}

// Leaves a call with `out=` to retape._out, which calls the function again without it.
[[gnu::cold]] nb::object call_with_out(nb::handle self, const Call& call) {
  nb::list args;
  const nb::dict keywords;
  for (size_t i = 0; i < call.positional; ++i) args.append(nb::handle(call.values[i]));
  for (size_t i = 0; i < call.keywords(); ++i) {
    keywords[PyTuple_GET_ITEM(call.names, i)] = nb::handle(call.values[call.positional + i]);
  }
  if (!keywords.contains("out") || keywords["out"].is_none()) return {};
  return nb::module_::import_("retape._out").attr("call")(self, args, keywords);
}

PyObject* call_function(PyObject* self, PyObject* const* values, size_t count, PyObject* names) {
  const Definition& function = definition_of(self);
  const Call call = {values, static_cast<size_t>(PyVectorcall_NARGS(count)), names};
  try {
    for (const Overload& overload : function.overloads) {
      nb::object result = try_overload(overload, call, nullptr);
      if (result.is_valid()) return result.release().ptr();
    }
    if (function.on_mismatch == OnMismatch::not_implemented) Py_RETURN_NOTIMPLEMENTED;
    if (nb::object result = call_with_out(self, call); result.is_valid()) {
      return result.release().ptr();
    }
    return explain_mismatch(function, call).release().ptr();
  } catch (...) {
    set_python_error();
    return nullptr;
  }
}

PyObject* bind_to_instance(PyObject* self, PyObject* instance, PyObject* /*type*/) {
  return instance && instance != Py_None ? PyMethod_New(self, instance) : Py_NewRef(self);
}

void destroy(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  delete &definition_of(self);
  type->tp_free(self);
  Py_DECREF(type);
}

// The class has a __module__ and a __doc__ of its own, so these cannot be descriptors.
PyObject* get_attribute(PyObject* self, PyObject* name) {
  const Definition& function = definition_of(self);
  const auto is = [&](const char* text) {
    return PyUnicode_CompareWithASCIIString(name, text) == 0;
  };
  const std::string& own_name = function.overloads[0].signature.name();
  if (is("__name__")) return PyUnicode_FromString(own_name.c_str());
  if (is("__qualname__")) return PyUnicode_FromString(function.qualified_name.c_str());
  if (is("__module__")) return Py_NewRef(function.module_name.ptr());
  if (!is("__doc__")) return PyObject_GenericGetAttr(self, name);
  std::string lines;
  for (const Overload& overload : function.overloads) {
    lines += (lines.empty() ? "" : "\n") + own_name + overload.signature.text();
  }
  return PyUnicode_FromString(lines.c_str());
}

PyObject* represent(PyObject* self) {
  return PyUnicode_FromFormat("<retape function %s>", definition_of(self).qualified_name.c_str());
}

// A string tells pickle and copy to look the function up by name.
PyObject* reduce(PyObject* self, PyObject* /*unused*/) {
  return PyUnicode_FromString(definition_of(self).qualified_name.c_str());
}

Overload make_overload(std::string_view text, const Body& body) {
  std::vector<Declaration> declared;
  for (const auto declare : body.parameters) declare(declared);
  Overload overload = {Signature(text, body.result, declared), body, {}};
  constexpr std::string_view prefix = "return_types.";
  if (const std::string& result = overload.signature.result(); result.starts_with(prefix)) {
    overload.named_tuple =
        nb::module_::import_("retape.return_types").attr(result.c_str() + prefix.size());
  }
  return overload;
}

}  // namespace

nb::type_slots with_own_init() {
  static const PyType_Slot slots[] = {
      {Py_tp_init, reinterpret_cast<void*>(PyBaseObject_Type.tp_init)}, {}};
  return {slots};
}

void define_function_type(nb::module_& module) {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(FunctionObject, vectorcall), READONLY, nullptr},
      {}};
  static PyMethodDef methods[] = {{"__reduce__", reduce, METH_NOARGS, nullptr}, {}};
  PyType_Slot slots[] = {{Py_tp_members, members},
                         {Py_tp_methods, methods},
                         {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                         {Py_tp_descr_get, reinterpret_cast<void*>(bind_to_instance)},
                         {Py_tp_getattro, reinterpret_cast<void*>(get_attribute)},
                         {Py_tp_repr, reinterpret_cast<void*>(represent)},
                         {Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                         {}};
  PyType_Spec spec = {"retape._C._Function", sizeof(FunctionObject), 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL |
                          Py_TPFLAGS_METHOD_DESCRIPTOR | Py_TPFLAGS_IMMUTABLETYPE |
                          Py_TPFLAGS_DISALLOW_INSTANTIATION,
                      slots};
  const nb::handle type = checked(PyType_FromSpec(&spec)).release();
  function_type = reinterpret_cast<PyTypeObject*>(type.ptr());
  module.attr("_Function") = type;
}

nb::object make_function(nb::handle scope, std::string_view signature, const Body& body) {
  Overload overload = make_overload(signature, body);
  nb::object function = checked(PyType_GenericAlloc(function_type, 0));
  auto* object = reinterpret_cast<FunctionObject*>(function.ptr());
  object->vectorcall = call_function;
  object->definition = new Definition;

  Definition& definition = *object->definition;
  const nb::str scope_name(scope.attr("__name__"));
  definition.qualified_name = overload.signature.name();
  definition.module_name = scope_name;
  if (scope.is_type()) {
    definition.qualified_name.insert(0, fmt::format("{}.", scope_name.c_str()));
    definition.module_name = scope.attr("__module__");
  }
  definition.overloads.push_back(std::move(overload));
  return function;
}

void add_overload(nb::handle scope, std::string_view signature, const Body& body,
                  OnMismatch on_mismatch) {
  const std::string name(signature.substr(0, signature.find('(')));
  const nb::object known = scope.attr("__dict__").attr("get")(name.c_str());
  if (Py_TYPE(known.ptr()) == function_type) {
    definition_of(known).overloads.push_back(make_overload(signature, body));
    return;
  }
  const nb::object function = make_function(scope, signature, body);
  definition_of(function).on_mismatch = on_mismatch;
  nb::setattr(scope, name.c_str(), function);
}

}  // namespace retape::python
