#pragma once

#include <cstdint>
#include <type_traits>

#include "retape/core/scalar.h"
#include "retape/core/shape.h"

namespace retape {

/// What an op's `attributes` lists its settings to, for an interceptor that translates ops. Only
/// those are listed that the inputs and the results do not show.
class AttributeVisitor {
 public:
  /// Lists a number, a flag, an enumerator or a list of integers. `name` is a literal.
  template <class T>
  void operator()(const char* name, const T& value) {
    if constexpr (std::is_same_v<T, Shape>) {
      list(name, value);
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      integer(name, static_cast<int64_t>(value));
    } else {
      number(name, value);
    }
  }

 protected:
  ~AttributeVisitor() = default;

  virtual void integer(const char* name, int64_t value) = 0;
  virtual void number(const char* name, const Scalar& value) = 0;
  virtual void list(const char* name, const Shape& values) = 0;
};

}  // namespace retape
