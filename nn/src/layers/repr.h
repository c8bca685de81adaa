#pragma once

#include <optional>
#include <span>
#include <string>

#include "retape/core/shape.h"
#include "retape/ops/sizes.h"

// Settings as Python prints them, for the layers' summaries.

namespace retape::detail {

inline std::string repr(bool flag) { return flag ? "True" : "False"; }

inline std::string repr(double number) {
  const std::string text = fmt::format("{}", number);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

inline std::string repr(std::optional<double> number) { return number ? repr(*number) : "None"; }

/// `(3, 5)` or `(3,)`.
inline std::string tuple(const Shape& sizes) {
  std::string text;
  for (const int64_t size : sizes) text += fmt::format("{}{}", text.empty() ? "" : ", ", size);
  return fmt::format("({}{})", text, sizes.size() == 1 ? "," : "");
}

template <int N>
Shape as_shape(const Sizes<N>& sizes) {
  return std::span<const int64_t>(sizes.values);
}

template <int N>
bool all_are(const Sizes<N>& sizes, int64_t value) {
  return as_shape(sizes) == Shape::filled(N, value);
}

/// One number if all are the same.
template <int N>
std::string repr(const Sizes<N>& sizes) {
  return all_are(sizes, sizes[0]) ? std::to_string(sizes[0]) : tuple(as_shape(sizes));
}

/// `, name=value` for a setting that is shown, and otherwise nothing.
template <class T>
std::string shown_if(bool shown, const char* name, const T& value) {
  return shown ? fmt::format(", {}={}", name, value) : "";
}

}  // namespace retape::detail
