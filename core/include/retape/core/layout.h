#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "retape/core/api.h"
#include "retape/core/error.h"
#include "retape/core/options.h"
#include "retape/core/shape.h"
#include "retape/core/tensor_list.h"

// Arithmetic on shapes and strides. Where a function can throw, `op` opens the message.

namespace retape::detail {

/// A dim counted from the front. A 0-d tensor accepts 0 and -1, as if it had one dim.
inline int64_t wrap_dim(std::string_view op, int64_t dim, int64_t rank) {
  const int64_t count = rank > 0 ? rank : 1;
  RETAPE_CHECK(dim >= -count && dim < count, IndexError,
               "{}: dim {} is out of range: expected {} to {}", op, dim, -count, count - 1);
  return dim < 0 ? dim + count : dim;
}

/// A set of dims counted from the front.
class RETAPE_API DimSet {
 public:
  DimSet() = default;
  /// Throws if a dim is out of range or listed twice.
  DimSet(std::string_view op, const Dims& dims, int64_t rank);

  /// As a reduction reads its dims: none listed means all.
  static DimSet or_all(std::string_view op, const Dims& dims, int64_t rank);

  bool contains(int64_t dim) const { return ((bits_ >> dim) & 1U) != 0; }
  void insert(int64_t dim) { bits_ |= uint64_t{1} << dim; }

 private:
  uint64_t bits_ = 0;
};

/// The element count. Throws on a negative size, too many dims, or sizes whose product overflows.
RETAPE_API int64_t checked_numel(std::string_view op, const Shape& shape);

/// How many elements of storage a layout spans from its first one. Throws on overflow.
RETAPE_API int64_t extent(const Shape& shape, const Strides& strides);

RETAPE_API Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b);
RETAPE_API bool broadcasts_to(const Shape& from, const Shape& to);

RETAPE_API Strides contiguous_strides(const Shape& shape);
RETAPE_API Strides channels_last_strides(const Shape& shape);

/// Gapless strides for `shape` that order its dims as the operands do; earlier operands decide.
RETAPE_API Strides strides_like(const Shape& shape, Inputs operands);

/// The strides of a copy of `source` in a memory format.
RETAPE_API Strides strides_for(const Tensor& source, MemoryFormat format);

/// The strides that show the same elements in a new shape, if there are any.
RETAPE_API std::optional<Strides> view_strides(const Shape& shape, const Strides& strides,
                                               const Shape& new_shape);

/// Whether the strides agree on every dim where they matter.
RETAPE_API bool same_strides(const Shape& shape, const Strides& a, const Strides& b);

/// Whether the elements fill their span of memory exactly once, in any order of dims.
RETAPE_API bool is_dense(const Tensor& tensor);

/// False only if no two elements can share an address.
RETAPE_API bool may_overlap_itself(const Shape& shape, const Strides& strides);

/// Whether each element can be overwritten on its own.
RETAPE_API bool is_writable(const Tensor& tensor);

/// Whether a 4-d tensor is channels last and not also contiguous, as it can be with dims of size 1.
RETAPE_API bool prefers_channels_last(const Tensor& tensor);

}  // namespace retape::detail
