#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "retape/core/api.h"
#include "retape/core/error.h"
#include "retape/core/format.h"

// Tensors and plain numbers as text.

namespace retape {

class Scalar;
class Tensor;

/// How tensors print. What is not given stays as it is, except `sci_mode`.
struct PrintOptions {
  std::optional<int64_t> precision = {};  ///< digits after the point, 4 at first
  std::optional<int64_t> threshold = {};  ///< more elements than this are abridged, 1000 at first
  std::optional<int64_t> edgeitems = {};  ///< kept at each end of an abridged dim, 3 at first
  std::optional<int64_t> linewidth = {};  ///< characters in a line, 80 at first
  std::string_view profile = {};      ///< "default", "short" or "full" sets the four above first
  std::optional<bool> sci_mode = {};  ///< whether to print exponents; else the values decide
};

/// Changes how all threads print tensors. Throws ValueError for a number out of range.
RETAPE_API void set_printoptions(const PrintOptions& options);

/// As PyTorch prints it. `spec`, such as ".8f", is fmt's format for each number.
RETAPE_API std::string to_string(const Tensor& tensor, std::string_view spec = {});
RETAPE_API std::string to_string(const Scalar& scalar, std::string_view spec = {});

namespace detail {

/// As to_string, but with a spec a 0-d tensor is its bare number, as in a Python f-string.
RETAPE_API std::string formatted(const Tensor& tensor, std::string_view spec);
inline std::string formatted(const Scalar& scalar, std::string_view spec) {
  return to_string(scalar, spec);
}

RETAPE_API bool holds_floats(const Tensor& tensor);
RETAPE_API bool holds_floats(const Scalar& scalar);

/// Hands the text after the colon of `{:.8f}` to each number.
struct NumbersFormatter {
  constexpr auto parse(fmt::format_parse_context& context) {
    auto end = context.begin();
    for (; end != context.end() && *end != '}'; ++end) {
      if (*end == '{') fail<ValueError>("format: for a computed spec, use to_string(tensor, spec)");
    }
    spec = {context.begin(), end};
    return end;
  }

  template <class T, class Context>
  auto format(const T& value, Context& context) const {
    return ToStringFormatter::write(formatted(value, spec), context);
  }

  std::string_view spec;
};

}  // namespace detail

/// Floats follow the stream's precision and notation, unless both are still at their defaults.
template <class Traits, class T>
  requires(std::is_base_of_v<Tensor, T> || std::is_same_v<Scalar, T>)
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                             const T& value) {
  using Stream = std::basic_ostream<char, Traits>;
  const auto notation = out.flags() & Stream::floatfield;
  const char letter = notation == Stream::fixed ? 'f' : notation == Stream::scientific ? 'e' : 'g';
  const bool is_set = (letter != 'g' || out.precision() != 6) && detail::holds_floats(value);
  return out << to_string(value, is_set ? '.' + std::to_string(out.precision()) + letter : "");
}

}  // namespace retape

template <>
struct fmt::formatter<retape::Tensor> : retape::detail::NumbersFormatter {};
template <>
struct fmt::formatter<retape::Scalar> : retape::detail::NumbersFormatter {};
