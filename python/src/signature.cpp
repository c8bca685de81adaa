#include "signature.h"

#include <algorithm>

#include "arguments.h"
#include "python_types.h"

namespace retape::python {
namespace {

/// NumPy's keywords, which PyTorch takes too.
constexpr std::pair<const char*, const char*> synonyms[] = {
    {"axis", "dim"}, {"keepdims", "keepdim"}, {"x", "input"},
    {"a", "input"},  {"x1", "input"},         {"x2", "other"}};

bool equals(nb::handle text, const char* other) {
  return PyUnicode_CompareWithASCIIString(text.ptr(), other) == 0;
}

std::string text_of(nb::handle text) { return nb::str(text).c_str(); }

// There are few distinct defaults, and evaluating each once keeps the import quick.
nb::handle evaluate(const std::string& expression) {
  static const nb::handle known = nb::dict().release();
  if (PyObject* value = PyDict_GetItemString(known.ptr(), expression.c_str())) return value;
  PyObject* names = python_types.names.ptr();
  const nb::object value = checked(PyRun_String(expression.c_str(), Py_eval_input, names, names));
  known[expression.c_str()] = value;
  return value.ptr();
}

template <class Reason>
bool refuse(std::string* why, const Reason& reason) {
  if (why) *why = reason();
  return false;
}

}  // namespace

Signature::Signature(std::string_view text, const char* result,
                     std::span<const Declaration> declared)
    : name_(text.substr(0, text.find('('))), result_(result) {
  RETAPE_CHECK(declared.size() <= max_parameters, Error, "{} has too many parameters", text);
  if (const size_t arrow = text.find(" -> "); arrow != std::string_view::npos) {
    result_ = text.substr(arrow + 4);
    text = text.substr(0, arrow);
  }
  std::string_view rest = text.substr(name_.size() + 1, text.size() - name_.size() - 2);
  while (!rest.empty()) {
    std::string_view item = rest.substr(0, rest.find(", "));
    rest.remove_prefix(std::min(item.size() + 2, rest.size()));
    if (item.starts_with('*')) {
      item.remove_prefix(1);
      last_positional_is_starred_ = !item.empty();
      positional_ = parameters_.size() + (item.empty() ? 0 : 1);
      if (item.empty()) continue;
    }
    RETAPE_CHECK(parameters_.size() < declared.size(), Error, "{} names too many parameters", text);
    add_parameter(item, declared[parameters_.size()]);
  }
  RETAPE_CHECK(parameters_.size() == declared.size(), Error, "{} names too few parameters", text);
  positional_ = std::min(positional_, parameters_.size());
}

void Signature::add_parameter(std::string_view text, const Declaration& declared) {
  const std::string name(text.substr(0, text.find('=')));
  const std::string fallback(name == text ? declared.default_text : text.substr(name.size() + 1));
  parameters_.push_back({checked(PyUnicode_InternFromString(name.c_str())), declared.type,
                         fallback.empty() ? nb::handle() : evaluate(fallback), fallback});
}

bool Signature::match(const Call& call, Matched& out, std::string* why) const {
  size_t given = call.positional;
  for (size_t i = 0; i < std::min(given, positional_); ++i) out.values[i] = call.values[i];
  if (last_positional_is_starred_ && given >= positional_) {
    const size_t first = positional_ - 1;
    if (given > positional_ || !is_list_or_tuple(call.values[first])) {
      out.packed = checked(PyTuple_New(static_cast<Py_ssize_t>(given - first)));
      for (size_t i = first; i < given; ++i) {
        PyTuple_SET_ITEM(out.packed.ptr(), i - first, Py_NewRef(call.values[i]));
      }
      out.values[first] = out.packed.ptr();
    }
    given = positional_;
  }
  if (given > positional_) {
    return refuse(why, [&] {
      return fmt::format("takes at most {} positional arguments, got {}", positional_, given);
    });
  }
  const size_t count = parameters_.size();
  if (call.names) {
    std::fill(out.values + given, out.values + count, nullptr);
    if (!match_keywords(call, out, why)) return false;
  }
  for (size_t i = given; i < count; ++i) {
    if (call.names && out.values[i]) continue;
    out.values[i] = parameters_[i].fallback.ptr();
    if (out.values[i]) continue;
    return refuse(why,
                  [&] { return "missing the argument '" + text_of(parameters_[i].name) + "'"; });
  }
  return true;
}

bool Signature::match_keywords(const Call& call, Matched& out, std::string* why) const {
  for (size_t i = 0; i < call.keywords(); ++i) {
    const nb::handle keyword = PyTuple_GET_ITEM(call.names, i);
    PyObject* value = call.values[call.positional + i];
    const size_t position = find(keyword);
    if (position == parameters_.size()) {
      if (is_ignored(keyword, value)) continue;
      return refuse(why, [&] { return "unexpected keyword '" + text_of(keyword) + "'"; });
    }
    if (out.values[position]) {
      return refuse(why, [&] { return "two values for the argument '" + text_of(keyword) + "'"; });
    }
    out.values[position] = value;
  }
  return true;
}

size_t Signature::find(nb::handle keyword) const {
  const size_t count = parameters_.size();
  for (size_t i = 0; i < count; ++i) {
    if (parameters_[i].name.is(keyword)) return i;
  }
  for (size_t i = 0; i < count; ++i) {
    if (PyUnicode_Compare(parameters_[i].name.ptr(), keyword.ptr()) == 0) return i;
  }
  for (const auto& [synonym, name] : synonyms) {
    if (!equals(keyword, synonym)) continue;
    for (size_t i = 0; i < count; ++i) {
      if (equals(parameters_[i].name, name)) return i;
    }
  }
  return count;
}

// Keywords of PyTorch's that retape lacks are accepted where they ask for nothing.
bool Signature::is_ignored(nb::handle keyword, nb::handle value) const {
  if (equals(keyword, "out")) return value.is_none();
  if (find(nb::str("device")) == parameters_.size()) return false;
  if (equals(keyword, "layout")) return value.is_none() || value.is(evaluate("strided"));
  return equals(keyword, "pin_memory") && (value.is_none() || value.is(Py_False));
}

std::string Signature::refusal(size_t position, nb::handle value) const {
  std::string kind = class_of(value);
  if (is_list_or_tuple(value)) {
    std::vector<std::string_view> seen;
    for (const nb::handle item : value) {
      if (std::ranges::find(seen, class_of(item)) != seen.end()) continue;
      kind += fmt::format("{} {}", seen.empty() ? " of" : " and", class_of(item));
      seen.emplace_back(class_of(item));
    }
  }
  return fmt::format("the argument '{}' must be {}, not {}", text_of(parameters_[position].name),
                     parameters_[position].type, kind);
}

std::string Signature::text() const {
  std::string list;
  for (size_t i = 0; i < parameters_.size(); ++i) {
    const Parameter& parameter = parameters_[i];
    if (i > 0) list += ", ";
    if (i == positional_ && !last_positional_is_starred_) list += "*, ";
    if (i + 1 == positional_ && last_positional_is_starred_) list += "*";
    list += fmt::format("{}: {}", text_of(parameter.name), parameter.type);
    if (parameter.fallback.is_valid()) list += " = " + parameter.fallback_text;
  }
  return fmt::format("({}) -> {}", list, result_);
}

}  // namespace retape::python
