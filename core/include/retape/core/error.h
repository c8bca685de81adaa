#pragma once

#include <stdexcept>
#include <string>
#include <type_traits>

#include "retape/core/api.h"
#include "retape/core/format.h"

namespace retape {

/// The base of everything retape throws. A call that throws leaves its operands as they were.
struct RETAPE_API Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Sizes, ranks or strides that do not suit the op.
struct RETAPE_API ShapeError : Error {
  using Error::Error;
};

/// An element type that does not suit the op.
struct RETAPE_API DTypeError : Error {
  using Error::Error;
};

/// An index or a dim that is out of range.
struct RETAPE_API IndexError : Error {
  using Error::Error;
};

/// Any other argument with a value that makes no sense, an undefined tensor included.
struct RETAPE_API ValueError : Error {
  using Error::Error;
};

/// Mixed devices, a plugin that cannot be loaded, or a kernel that a device lacks.
struct RETAPE_API DeviceError : Error {
  using Error::Error;
};

/// A gradient that cannot be recorded or computed.
struct RETAPE_API AutogradError : Error {
  using Error::Error;
};

/// A file that is missing or damaged.
struct RETAPE_API IoError : Error {
  using Error::Error;
};

/// An allocation that failed even after the caches were emptied.
struct RETAPE_API OutOfMemory : Error {
  using Error::Error;
};

namespace detail {

// Types with a shorter spelling for messages, such as (2, 3) for a shape, supply `brief`.
template <class T>
decltype(auto) in_message(const T& value) {
  // A number would convert to a Shape.
  if constexpr (!std::is_arithmetic_v<T> && requires { brief(value); }) {
    return brief(value);
  } else {
    return value;
  }
}

template <class E, class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const char* format, const Args&... args) {
  throw E(fmt::format(fmt::runtime(format), in_message(args)...));
}

}  // namespace detail
}  // namespace retape

/// Throws retape::ErrorType with a fmt-style message, whose arguments are evaluated only then.
#define RETAPE_CHECK(condition, ErrorType, ...)               \
  do {                                                        \
    if (condition) [[likely]] {                               \
      break;                                                  \
    }                                                         \
    ::retape::detail::fail<::retape::ErrorType>(__VA_ARGS__); \
  } while (false)
