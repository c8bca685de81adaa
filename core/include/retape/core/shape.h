#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/dtype.h"
#include "retape/core/error.h"
#include "retape/core/format.h"
#include "retape/core/small_vector.h"

namespace retape {

/// The most dims that a tensor can have.
inline constexpr int64_t max_rank = 64;

/// One size, of any integer type. It lets `{values.size(), 3}` stand for a Shape.
struct AnyInteger {
  /// Throws ValueError beyond int64, where an unsigned `0 - 1` would otherwise become -1.
  template <class Integer>
    requires(std::is_convertible_v<Integer, int64_t> && !std::is_floating_point_v<Integer> &&
             !detail::HalfFloat<Integer>)
  AnyInteger(Integer size) : value(static_cast<int64_t>(size)) {
    if constexpr (std::is_unsigned_v<Integer> && sizeof(Integer) == sizeof(int64_t)) {
      RETAPE_CHECK(value >= 0, ValueError, "the size {} does not fit in int64", size);
    }
  }

  int64_t value;
};

/// A short list of sizes, written `{2, 3}`, `5`, or as a vector or span.
class Shape : public detail::SmallVector<int64_t, 5> {
 public:
  Shape() noexcept {}  // NOLINT: "= default" would let `{}` zero the inline bytes
  Shape(std::initializer_list<AnyInteger> sizes) {
    for (const AnyInteger size : sizes) push_back(size.value);
  }
  template <class Integer>
    requires(std::is_integral_v<Integer> && !std::is_same_v<Integer, bool>)
  Shape(Integer only) {
    push_back(AnyInteger(only).value);
  }
  Shape(std::span<const int64_t> values) { append(values.data(), values.data() + values.size()); }
  template <class Integer>
    requires(std::is_integral_v<Integer> && !std::is_same_v<Integer, bool>)
  Shape(const std::vector<Integer>& sizes) {
    for (const AnyInteger size : sizes) push_back(size.value);
  }

  static Shape filled(int64_t count, int64_t value) {
    Shape shape;
    shape.resize(count, value);
    return shape;
  }

  /// The entries from `first` up to `last`.
  Shape sublist(int64_t first, int64_t last) const {
    Shape part;
    part.append(begin() + first, begin() + last);
    return part;
  }
};

/// Steps between neighbours along each dim, in elements. Never negative.
using Strides = Shape;

/// Positions of dims; negative ones count from the end.
using Dims = Shape;

RETAPE_API std::string to_string(const Shape& shape);  ///< retape.Size([2, 3])
RETAPE_API std::string brief(const Shape& shape);      ///< (2, 3)

}  // namespace retape

RETAPE_PRINTABLE(Shape)
