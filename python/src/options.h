#pragma once

#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "annotations.h"
#include "signature.h"

// A C++ parameter that is an options struct stands for one Python parameter for each of its fields,
// in order. Their types and defaults come from the struct, so a table gives only their names.

namespace retape::python {

/// A plain struct that no single Python object converts to.
template <class T>
concept OptionsStruct =
    std::is_aggregate_v<T> && !requires(nb::handle object, T& out) { load(object, out); };

/// References to the fields, of which there may be five. They are counted by how many initialisers
/// the struct accepts.
template <class T>
auto fields_of(T& options) {
  if constexpr (requires { T{{}, {}, {}, {}, {}}; }) {
    auto& [a, b, c, d, e] = options;
    return std::tie(a, b, c, d, e);
  } else if constexpr (requires { T{{}, {}, {}, {}}; }) {
    auto& [a, b, c, d] = options;
    return std::tie(a, b, c, d);
  } else if constexpr (requires { T{{}, {}, {}}; }) {
    auto& [a, b, c] = options;
    return std::tie(a, b, c);
  } else if constexpr (requires { T{{}, {}}; }) {
    auto& [a, b] = options;
    return std::tie(a, b);
  } else {
    auto& [a] = options;
    return std::tie(a);
  }
}

/// The strings that stand for the values of an enum.
struct Choices {
  std::string_view parameter;                     ///< opens the message for any other string
  std::initializer_list<std::string_view> names;  ///< in the order of the values
};

/// A table defines this for each enum that is a field of its options.
template <class Enum>
extern const Choices choices;

/// Like `load`, but an enum comes from a string, and a tensor may be None.
template <class Field>
bool load_field(nb::handle object, Field& field) {
  if constexpr (std::is_enum_v<Field>) {
    std::string_view name;
    if (!load(object, name)) return false;
    field = static_cast<Field>(position_of(choices<Field>.parameter, name, choices<Field>.names));
  } else {
    std::conditional_t<std::is_same_v<Field, Tensor>, MaybeTensor, Field> value{};
    if (!load(object, value)) return false;
    field = std::move(value);
  }
  return true;
}

/// The annotation of a field, and its value as Python source.
template <class Field>
Declaration declaration_of(const Field& field) {
  if constexpr (std::is_enum_v<Field>) {
    return {"str", fmt::format("'{}'", choices<Field>.names.begin()[static_cast<int>(field)])};
  } else if constexpr (std::is_constructible_v<Scalar, Field> && !std::is_pointer_v<Field>) {
    return {as_parameter<Field>, nb::repr(to_python(Scalar(field))).c_str()};
  } else if constexpr (std::is_same_v<Field, Tensor>) {
    return {as_parameter<MaybeTensor>, "None"};
  } else {
    if constexpr (requires { field.has_value(); }) {
      RETAPE_CHECK(!field.has_value(), Error, "an optional field must be empty by default");
    }
    return {as_parameter<Field>, "None"};
  }
}

/// Appends the Python parameters that a C++ parameter of this type stands for.
template <class T>
void declare(std::vector<Declaration>& list) {
  if constexpr (OptionsStruct<T>) {
    T defaults{};
    std::apply([&](const auto&... fields) { (list.push_back(declaration_of(fields)), ...); },
               fields_of(defaults));
  } else {
    list.push_back({as_parameter<T>, {}});
  }
}

}  // namespace retape::python
