#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <type_traits>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

namespace retape {

/// Python's `start:stop:step`. `Slice()` is everything, `Slice(2)` is `2:`, `Slice({}, 2)` is `:2`.
struct Slice {
  explicit Slice(std::optional<int64_t> from = {}, std::optional<int64_t> to = {}, int64_t by = 1)
      : start(from), stop(to), step(by) {}

  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  int64_t step;
};

/// Python's `...`: as many whole dims as the other indices leave.
inline constexpr struct Ellipsis {
} ellipsis;

/// Python's `None`: a new dim of size 1.
inline constexpr struct NewAxis {
} newaxis;

/// One entry of an indexing expression.
class RETAPE_API Index {
 public:
  enum class Kind : uint8_t { integer, slice, ellipsis, new_axis, tensor };

  template <class Integer>
    requires(std::is_integral_v<Integer> && !std::is_same_v<Integer, bool>)
  Index(Integer position) : kind_(Kind::integer), integer_(static_cast<int64_t>(position)) {
    // An unsigned `0 - 1` would otherwise be the last element.
    if constexpr (std::is_unsigned_v<Integer> && sizeof(Integer) == sizeof(int64_t)) {
      RETAPE_CHECK(integer_ >= 0, IndexError, "index: {} is out of range", position);
    }
  }
  Index(const Slice& slice) : kind_(Kind::slice), slice_(slice) {}
  Index(Ellipsis /*tag*/) : kind_(Kind::ellipsis) {}
  Index(NewAxis /*tag*/) : kind_(Kind::new_axis) {}
  /// Positions as int64 or int32, or a bool mask.
  Index(Tensor tensor) : kind_(Kind::tensor), tensor_(std::move(tensor)) {}
  Index(const std::vector<int64_t>& positions);

  Kind kind() const { return kind_; }
  int64_t integer() const { return integer_; }
  const Slice& slice() const { return slice_; }
  const Tensor& tensor() const { return tensor_; }

 private:
  Kind kind_;
  int64_t integer_ = 0;
  Slice slice_;
  Tensor tensor_;
};

namespace detail {

/// The indices of one indexing expression. The list is a temporary that lives until the end of the
/// caller's statement. If the indexing made a copy, the list remembers its source, so that an
/// assignment in the same statement can write through. After the statement, the result is an
/// ordinary tensor.
class IndexList {
 public:
  template <class First>
    requires std::is_convertible_v<const First&, Index>
  IndexList(const First& first) {
    indices_.emplace_back(first);
  }
  IndexList(const IndexList&) = delete;
  IndexList& operator=(const IndexList&) = delete;
  ~IndexList() {
    if (copy_.defined()) copy_.impl().picked_by = nullptr;
  }

  template <class... Rest>
  const IndexList& followed_by(const Rest&... rest) const {
    (indices_.push_back(rest), ...);
    return *this;
  }

  /// Finishes `t[mask] += 1` after the sum has been written to `result`, a temporary.
  RETAPE_API static const Tensor& write_back(const Tensor& result);

 protected:
  explicit IndexList(std::initializer_list<Index> indices) {
    indices_.append(indices.begin(), indices.end());
  }

 private:
  friend class retape::Tensor;

  /// Writes `values` to the source elements that `result` was copied from. Returns false unless
  /// `result` was made by indexing in the current statement.
  static bool write_through(const Tensor& result, const Tensor& values);

  mutable SmallVector<Index, 3> indices_;
  // These are set only when index tensors made a copy.
  mutable Tensor source_;
  mutable Tensor copy_;
  mutable const Tensor* result_ = nullptr;
};

/// What stands between square brackets: one index, or several in braces.
class BracedIndexList : public IndexList {
 public:
  template <class First>
    requires std::is_convertible_v<const First&, Index>
  BracedIndexList(const First& first) : IndexList(first) {}
  BracedIndexList(std::initializer_list<Index> indices) : IndexList(indices) {}
};

}  // namespace detail

template <class... Rest>
Tensor Tensor::operator()(const detail::IndexList& first, const Rest&... rest) const& {
  return {*this, first.followed_by(rest...), false};
}

template <class... Rest>
Tensor Tensor::operator()(const detail::IndexList& first, const Rest&... rest) && {
  return {*this, first.followed_by(rest...), true};
}

inline Tensor Tensor::operator[](const detail::BracedIndexList& indices) const& {
  return {*this, indices, false};
}

inline Tensor Tensor::operator[](const detail::BracedIndexList& indices) && {
  return {*this, indices, true};
}

}  // namespace retape

// Before C++23, `t[0, 1]` is the comma operator and means `t[1]`. No overload can see that, so the
// compiler's warning becomes an error. A host that uses that comma defines the macro.
#if !defined(__cpp_multidimensional_subscript) && !defined(RETAPE_ALLOW_COMMA_SUBSCRIPT)
#if defined(__clang__)
#pragma clang diagnostic error "-Wdeprecated-comma-subscript"
#elif defined(__GNUC__)
#pragma GCC diagnostic error "-Wcomma-subscript"
#endif
#endif
