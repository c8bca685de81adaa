#include "compile/plans.h"

#include <unordered_set>

namespace retape::python {

const WatchPlan* WatchPlans::find_or_make(Map& map, nb::handle survey, const char* method,
                                          PyObject* key, PyObject* subject) {
  if (const auto found = map.all.find(key); found != map.all.end()) return &found->second;
  const nb::object plan = survey.attr(method)(nb::handle(subject));
  if (plan.is_none()) return nullptr;
  const auto field = [&](const char* name) -> PyObject* {
    const nb::object value = plan.attr(name);
    return value.is_none() ? nullptr : value.ptr();
  };
  PyObject* refusal = field("refusal");
  const WatchPlan read = {static_cast<WatchPlan::Kind>(PyLong_AsLong(field("kind"))),
                          static_cast<WatchPlan::Attributes>(PyLong_AsLong(field("attributes"))),
                          field("is_users") == Py_True,
                          refusal ? lasting_text(nb::str(refusal).c_str()) : nullptr,
                          field("parts"),
                          field("names"),
                          field("ignored"),
                          field("class_methods")};
  return &map.all.try_emplace(key, read).first->second;
}

const char* lasting_text(std::string text) {
  static auto* const texts = new std::unordered_set<std::string>;
  return texts->insert(std::move(text)).first->c_str();
}

}  // namespace retape::python
