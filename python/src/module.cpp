#include <array>

#include "python_types.h"
#include "table.h"

namespace retape::python {

#include "bind_functions.inc"

namespace {

constexpr std::pair<const char*, const char*> aliases[] = {
    {"absolute", "abs"},      {"arccos", "acos"},
    {"arccosh", "acosh"},     {"arcsin", "asin"},
    {"arcsinh", "asinh"},     {"arctan", "atan"},
    {"arctan2", "atan2"},     {"arctanh", "atanh"},
    {"clip", "clamp"},        {"concat", "cat"},
    {"concatenate", "cat"},   {"divide", "div"},
    {"fix", "trunc"},         {"ger", "outer"},
    {"greater", "gt"},        {"greater_equal", "ge"},
    {"less", "lt"},           {"less_equal", "le"},
    {"moveaxis", "movedim"},  {"multiply", "mul"},
    {"negative", "neg"},      {"not_equal", "ne"},
    {"row_stack", "vstack"},  {"subtract", "sub"},
    {"true_divide", "div"},   {"swapaxes", "transpose"},
    {"swapdims", "transpose"}};

void define_module(nb::module_& module) {
  // Tensors that a program still holds when it exits are no fault.
  nb::set_leak_warnings(false);
  module.attr("_version") = RETAPE_VERSION;
  import_python_types();
  define_function_type(module);
  const Table table(module, define_tensor_type(module));
  for (const auto bind : bind_functions) bind(table);
  for (const auto& [alias, name] : aliases) table.alias(alias, name);
}

}  // namespace
}  // namespace retape::python

NB_MODULE(_C, module) { retape::python::define_module(module); }  // NOLINT: nanobind's macro
