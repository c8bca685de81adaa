#include "table.h"

namespace retape::python {

void Table::function(std::string_view signature, const Bindable& body) const {
  add_overload(module_, signature, adjusted(body));
}

void Table::method(std::string_view signature, const Bindable& body) const {
  const size_t start = signature.find('(') + 1;
  const std::string_view rest = signature.substr(signature.find_first_of(",)", start));
  add_overload(type_, fmt::format("{}self{}", signature.substr(0, start), rest), adjusted(body));
}

void Table::both(std::string_view signature, const Bindable& body) const {
  function(signature, body);
  method(signature, body);
}

void Table::binary_operator(std::string_view name, const Bindable& body) const {
  add_overload(type_, fmt::format("{}(self, other)", name), adjusted(body),
               OnMismatch::not_implemented);
}

void Table::property(std::string_view name, const Bindable& get) const {
  add_property(name, get, nullptr);
}

void Table::property(std::string_view name, const Bindable& get, const Bindable& set) const {
  add_property(name, get, &set);
}

void Table::add_property(std::string_view name, const Body& get, const Body* set) const {
  const std::string bare(name.substr(0, name.find(' ')));
  const nb::object getter = make_function(
      type_, fmt::format("{}(self){}", bare, name.substr(bare.size())), adjusted(get));
  const nb::object setter =
      set ? make_function(type_, bare + "(self, value)", adjusted(*set)) : nb::none();
  nb::setattr(type_, bare.c_str(),
              nb::handle(reinterpret_cast<PyObject*>(&PyProperty_Type))(getter, setter));
}

void Table::alias(const std::string& alias, const std::string& name) const {
  for (const nb::handle scope : {nb::handle(module_), type_}) {
    for (const char* suffix : {"", "_"}) {
      const nb::object known = scope.attr("__dict__").attr("get")((name + suffix).c_str());
      if (!known.is_none()) nb::setattr(scope, (alias + suffix).c_str(), known);
    }
  }
}

Body Table::adjusted(Body body) const {
  if (holds_gil_) body.release = ReleaseGil::never;
  body.host_effect = host_effect_;
  return body;
}

Table Table::holding_gil() const {
  Table table = *this;
  table.holds_gil_ = true;
  return table;
}

Table Table::with_host_effect(const char* what) const {
  Table table = *this;
  table.host_effect_ = what;
  return table;
}

Table Table::submodule(const char* name) const { return {module().def_submodule(name), type_}; }

}  // namespace retape::python
