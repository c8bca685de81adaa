#pragma once

#include <string>
#include <unordered_map>
#include <utility>

#include "errors.h"

namespace retape::python {

/// How to watch an object. It is a `Plan` of retape/_compiler/plan.py, which explains the fields.
/// The survey keeps the objects that they point to.
struct WatchPlan {
  enum class Kind : uint8_t { value, object, constant, hooks, optimizer };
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

  /// How many objects the last walk numbered, so that the next can make room at once.
  size_t usual_count = 0;

 private:
  struct Map {
    std::unordered_map<const PyObject*, WatchPlan> all;
    /// A walk meets the same few types over and over, and the map's look-up divides.
    std::pair<const PyObject*, const WatchPlan*> recent[64] = {};
  };

  static const WatchPlan& find(Map& map, nb::handle survey, const char* method, PyObject* key,
                               PyObject* subject) {
    auto& recent = map.recent[(reinterpret_cast<uintptr_t>(key) * 0x9E3779B97F4A7C15U) >> 58U];
    if (recent.first == key) return *recent.second;
    const WatchPlan* plan = find_or_make(map, survey, method, key, subject);
    if (!plan) return too_many;
    recent = {key, plan};
    return *plan;
  }
  /// Null if the survey will keep no more.
  static const WatchPlan* find_or_make(Map& map, nb::handle survey, const char* method,
                                       PyObject* key, PyObject* subject);

  static constexpr WatchPlan too_many = {
      .refusal = "it has met too many classes and functions to keep track of"};

  Map instances_;
  Map constants_;
  Map functions_;
};

/// A copy that lasts as long as the process, as a Watch needs of a reason.
const char* lasting_text(std::string text);

}  // namespace retape::python
