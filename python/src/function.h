#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "errors.h"
#include "signature.h"

// The Python callable behind every function, method and property. nanobind's own would take
// several times as long to compile for this many overloads, and knows nothing of `zeros(2, 3)`.

namespace retape::python {

/// When a function lets other Python threads run. One that handles Python objects never does.
enum class ReleaseGil : uint8_t { never, for_large_operands, always };

/// A C++ function with its types erased.
struct Body {
  /// Loads the values, counting them in `loaded`, and calls. Invalid if one does not load.
  nb::object (*invoke)(const Body& body, PyObject* const* values, size_t& loaded) = nullptr;
  /// The annotation of the result.
  const char* result = nullptr;
  /// For each C++ parameter, a function that appends the Python parameters that it stands for.
  std::span<void (*const)(std::vector<Declaration>&)> parameters;
  /// A pointer to a function or to a method.
  alignas(void*) unsigned char callable[2 * sizeof(void*)] = {};
  ReleaseGil release = ReleaseGil::for_large_operands;
  /// What a recorder is told at each call, if anything.
  const char* host_effect = nullptr;
};

/// What a call that fits no overload does. An operator leaves it to the other operand.
enum class OnMismatch : uint8_t { raise, not_implemented };

/// For a class whose __init__ is set later. nanobind would otherwise call only one of its own.
nb::type_slots with_own_init();

void define_function_type(nb::module_& module);

/// A function of one overload, whose signature has the form that signature.h gives.
nb::object make_function(nb::handle scope, std::string_view signature, const Body& body);

/// Adds an overload to the function of that name in a module or class. The first that fits runs.
void add_overload(nb::handle scope, std::string_view signature, const Body& body,
                  OnMismatch on_mismatch = OnMismatch::raise);

}  // namespace retape::python
