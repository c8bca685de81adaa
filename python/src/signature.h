#pragma once

#include <span>
#include <string>
#include <vector>

#include "errors.h"

namespace retape::python {

inline constexpr size_t max_parameters = 16;

/// The arguments of a call, as Python's vectorcall protocol passes them.
struct Call {
  PyObject* const* values;
  size_t positional;
  PyObject* names;  ///< a tuple that names the remaining values, or null

  size_t keywords() const { return names ? PyTuple_GET_SIZE(names) : 0; }
};

/// One value for each parameter, borrowed from the call or the defaults.
struct Matched {
  PyObject* values[max_parameters];
  nb::object packed;  ///< holds the tuple that a starred parameter gets
};

/// What the C++ types say of a Python parameter.
struct Declaration {
  const char* type;
  std::string default_text;  ///< Python source, or empty if there is no default
};

/// A parameter list in Python's syntax, without types: "sum(input, dim=None, *, dtype=None)".
/// `*size` takes loose values, or one tuple or list of them, or the keyword `size`.
/// The text may end in " -> type" where the C++ type says too little.
class Signature {
 public:
  /// A parameter for which the text gives no default takes that of its declaration.
  Signature(std::string_view text, const char* result, std::span<const Declaration> declared);

  const std::string& name() const { return name_; }
  const std::string& result() const { return result_; }

  /// False if the call does not fit, with the reason in `why` if that is not null.
  bool match(const Call& call, Matched& out, std::string* why) const;

  /// Why the value for a parameter was refused.
  std::string refusal(size_t position, nb::handle value) const;

  /// With annotations, as in a stub: "(input: Tensor, dim: int = -1) -> Tensor".
  std::string text() const;

 private:
  struct Parameter {
    nb::object name;  ///< interned, as the keywords of calls mostly are
    const char* type;
    nb::handle fallback;
    std::string fallback_text;
  };

  void add_parameter(std::string_view text, const Declaration& declared);
  size_t find(nb::handle keyword) const;
  bool match_keywords(const Call& call, Matched& out, std::string* why) const;
  bool is_ignored(nb::handle keyword, nb::handle value) const;

  std::string name_;
  std::string result_;
  std::vector<Parameter> parameters_;
  size_t positional_ = max_parameters;  ///< how many may come without a keyword
  bool last_positional_is_starred_ = false;
};

}  // namespace retape::python
