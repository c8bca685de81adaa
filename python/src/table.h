#pragma once

#include <string_view>

#include "body.h"

namespace retape::python {

/// Binds C++ functions into a module and a class. Each takes a signature, as signature.h gives it,
/// and a function whose parameter types say what the Python arguments may be. An options struct
/// stands for all its fields, with their defaults. The build finds each function
/// `void bind_NAME(const Table& table)`, and the module calls it.
class Table {
 public:
  Table(nb::module_ module, nb::handle type) : module_(std::move(module)), type_(type) {}

  void function(std::string_view signature, const Bindable& body) const;
  /// The first parameter is `self`, whatever the signature calls it.
  void method(std::string_view signature, const Bindable& body) const;
  /// A function and a method.
  void both(std::string_view signature, const Bindable& body) const;
  /// The method `name(self, other)`, which leaves operands that it does not know to their class.
  void binary_operator(std::string_view name, const Bindable& body) const;

  /// `name` may end in " -> type".
  void property(std::string_view name, const Bindable& get) const;
  void property(std::string_view name, const Bindable& get, const Bindable& set) const;

  /// Another name for an op's function, method and in-place form, as far as they exist.
  void alias(const std::string& alias, const std::string& name) const;

  /// The same table for functions that are quick whatever the size, such as attributes and views.
  Table holding_gil() const;
  /// The same table for functions that do, or tell, something that no replay of kernels would. A
  /// compiled function that calls one runs eagerly. `what` is a literal that follows the word "it".
  Table with_host_effect(const char* what) const;
  Table submodule(const char* name) const;
  nb::module_ module() const { return module_; }

 private:
  void add_property(std::string_view name, const Body& get, const Body* set) const;
  Body adjusted(Body body) const;

  nb::module_ module_;
  nb::handle type_;
  bool holds_gil_ = false;
  const char* host_effect_ = nullptr;
};

/// For a function whose operands do not tell how long it runs.
template <class F>
Bindable long_running(F callable) {
  return {callable, ReleaseGil::always};
}

/// Short for the commonest parameter types of the tables.
using In = const Tensor&;
using Other = const Operand&;

}  // namespace retape::python
