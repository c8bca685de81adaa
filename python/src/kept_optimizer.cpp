#include "kept_optimizer.h"

#include "tensor_object.h"

namespace retape::python {
namespace {

/// "betas.0" is item 0 of "betas". Invalid if the setting is not under that key.
nb::handle part_for(std::string_view setting, std::string_view key, nb::handle value) {
  if (setting == key) return value;
  const bool is_item = setting.size() == key.size() + 2 && setting[key.size()] == '.' &&
                       setting.starts_with(key) && is_list_or_tuple(value);
  const Py_ssize_t position = setting.back() - '0';
  if (!is_item || position >= PySequence_Fast_GET_SIZE(value.ptr())) return {};
  return PySequence_Fast_GET_ITEM(value.ptr(), position);
}

bool has_parameters(const Tensors& kept, nb::handle sequence) {
  const std::span<PyObject*> given(PySequence_Fast_ITEMS(sequence.ptr()),
                                   PySequence_Fast_GET_SIZE(sequence.ptr()));
  return std::ranges::equal(kept, given, [](const Tensor& parameter, nb::handle object) {
    const Tensor* tensor = unwrap(object);
    return tensor && tensor->is_same(parameter);
  });
}

bool push_group(optim::ParamGroup& group, nb::handle from) {
  size_t found = 0;
  for (const auto [key, value] : nb::borrow<nb::dict>(from)) {
    std::string_view name;
    if (!load(key, name) || name.empty()) continue;
    for (const optim::Setting& setting : group.unwatched_settings()) {
      if (setting.name[0] != name[0]) continue;
      const nb::handle part = part_for(setting.name, name, value);
      if (!part) continue;
      Scalar number;
      if (!load_number(part, number)) return false;
      if (number.to<double>() != setting.value) group.set(setting.name, number.to<double>());
      ++found;
    }
  }
  return found == group.unwatched_settings().size();
}

}  // namespace

[[gnu::flatten]] bool push_settings(KeptOptimizer& kept, nb::handle groups) {
  static PyObject* const params = PyUnicode_InternFromString("params");
  if (!kept.optimizer) return false;
  const std::span<optim::ParamGroup> own = kept.optimizer->param_groups();
  size_t next = 0;
  try {
    for (const nb::handle group : nb::borrow<nb::list>(groups)) {
      if (!PyDict_CheckExact(group.ptr())) return false;
      const nb::handle parameters = PyDict_GetItem(group.ptr(), params);
      if (!parameters || !is_list_or_tuple(parameters)) return false;
      if (PySequence_Fast_GET_SIZE(parameters.ptr()) == 0) continue;
      if (next == own.size() || !has_parameters(kept.layout.parameters[next], parameters) ||
          !push_group(own[next], group))
        return false;
      ++next;
    }
  } catch (const Error&) {
    return false;
  }
  return next == own.size();
}

}  // namespace retape::python
