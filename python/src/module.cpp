#include "python_types.h"
#include "table.h"

namespace retape::python {

void bind_files(const Table& table);
void bind_callbacks(const Table& table);
void bind_checks(const Table& table);
void bind_scopes(const Table& table);
void bind_activations(const Table& table);
void bind_losses(const Table& table);
void bind_optim(const Table& table);
void bind_layers(const Table& table);
void bind_normalization(const Table& table);
void bind_spatial(const Table& table);
void bind_training(const Table& table);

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
  for (const auto bind : {bind_attributes, bind_autograd, bind_conversion, bind_creation,
                          bind_dlpack, bind_indexing, bind_network, bind_pointwise, bind_products,
                          bind_random, bind_reductions, bind_runtime, bind_shaping}) {
    bind(table);
  }
  bind_files(table);
  bind_callbacks(table);
  bind_checks(table);
  bind_scopes(table);
  bind_activations(table);
  bind_losses(table);
  bind_optim(table);
  bind_layers(table);
  bind_normalization(table);
  bind_spatial(table);
  bind_training(table);
  for (const auto& [alias, name] : aliases) table.alias(alias, name);
}

}  // namespace
}  // namespace retape::python

NB_MODULE(_C, module) { retape::python::define_module(module); }  // NOLINT: nanobind's macro
