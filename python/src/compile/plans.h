#pragma once

#include <string>
#include <unordered_map>

#include "errors.h"

namespace retape::python {

/// How to watch an object. It is a `Plan` of retape/_compiler/survey.py, which explains the fields
/// and keeps the objects that these point to.
struct WatchPlan {
  enum class Kind : uint8_t { value, constant, hooks, optimizer };
  enum class Attributes : uint8_t { none, named, all };

  Kind kind = Kind::value;
  Attributes attributes = Attributes::none;
  bool is_users = false;
  const char* refusal = nullptr;
  PyObject* parts = nullptr;
  PyObject* names = nullptr;
  PyObject* ignored = nullptr;
  PyObject* class_methods = nullptr;
};

/// The plans that a compiled function's Survey has made so far, by address. The survey keeps each
/// subject alive, so no other object gets its address. The GIL guards this.
class WatchPlans {
 public:
  const WatchPlan& of_instances(nb::handle survey, PyTypeObject* type) {
    return find(instances_, survey, "of_instances", reinterpret_cast<PyObject*>(type),
                reinterpret_cast<PyObject*>(type));
  }
  const WatchPlan& of_constant(nb::handle survey, PyObject* object) {
    return find(constants_, survey, "of_constant", object, object);
  }
  const WatchPlan& of_function(nb::handle survey, PyObject* function) {
    return find(functions_, survey, "of_function", PyFunction_GET_CODE(function), function);
  }

 private:
  using Map = std::unordered_map<const PyObject*, WatchPlan>;

  static const WatchPlan& find(Map& map, nb::handle survey, const char* method, PyObject* key,
                               PyObject* subject) {
    const auto found = map.find(key);
    return found != map.end() ? found->second
                              : add(map, survey.attr(method)(nb::handle(subject)), key);
  }
  static const WatchPlan& add(Map& map, nb::handle plan, PyObject* key);

  Map instances_;
  Map constants_;
  Map functions_;
};

/// A copy that lasts as long as the process, as a Watch needs of a reason.
const char* lasting_text(std::string text);

}  // namespace retape::python
