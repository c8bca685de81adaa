#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/format.h"
#include "retape/core/small_vector.h"

namespace retape {

/// The most dims that a tensor can have.
inline constexpr int64_t max_rank = 64;

/// A short list of sizes, written `{2, 3}`, `5`, or as a vector or span.
class Shape : public detail::SmallVector<int64_t, 5> {
 public:
  using SmallVector::SmallVector;
  template <class Integer>
    requires(std::is_integral_v<Integer> && !std::is_same_v<Integer, bool>)
  Shape(Integer only) {
    push_back(static_cast<int64_t>(only));
  }
  Shape(std::span<const int64_t> values) { append(values.begin(), values.end()); }
  Shape(const std::vector<int64_t>& values) { append(values.begin(), values.end()); }

  static Shape filled(int64_t count, int64_t value) {
    Shape shape;
    shape.resize(count, value);
    return shape;
  }

  /// The entries from `first` up to `last`.
  Shape sublist(int64_t first, int64_t last) const {
    return std::span<const int64_t>(begin() + first, begin() + last);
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
