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

/// One entry between the brackets of an indexing expression.
class RETAPE_API Index {
 public:
  enum class Kind : uint8_t { integer, slice, ellipsis, new_axis, tensor };

  template <class Integer>
    requires(std::is_integral_v<Integer> && !std::is_same_v<Integer, bool>)
  Index(Integer position) : kind_(Kind::integer), integer_(static_cast<int64_t>(position)) {}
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

/// What `t[...]` gives: the selected elements as a Tensor, which remembers where they came from.
/// Assigning to the temporary writes into `t`; a named one is a handle like any other.
class RETAPE_API Indexed : public Tensor {
 public:
  Indexed(const Indexed&) = default;
  Indexed(Indexed&&) noexcept = default;
  ~Indexed() = default;

  // NOLINTBEGIN(misc-unconventional-assign-operator): these write, so there is nothing to chain
  void operator=(const Operand& value) &&;
  void operator=(const Indexed& value) && { std::move(*this) = Operand(value); }
  void operator=(const Tensor& value) && { std::move(*this) = Operand(value); }
  // NOLINTEND(misc-unconventional-assign-operator)
  void operator+=(const Operand& value) &&;
  void operator-=(const Operand& value) &&;
  void operator*=(const Operand& value) &&;
  void operator/=(const Operand& value) &&;
  void operator%=(const Operand& value) &&;
  void operator&=(const Operand& value) &&;
  void operator|=(const Operand& value) &&;
  void operator^=(const Operand& value) &&;

  Indexed& operator=(const Indexed& other) & = default;
  Indexed& operator=(const Tensor& other) & { return *this = Indexed(other); }

  /// Indexing a copy again would make `t[mask][0] = 1` write into the copy, so that throws.
  Indexed operator[](const Index& index) const { return chained(Tensor::operator[](index)); }
  Indexed operator[](std::initializer_list<Index> indices) const {
    return chained(Tensor::operator[](indices));
  }

 private:
  friend class Tensor;

  explicit Indexed(Tensor view) : Tensor(std::move(view)) {}

  Indexed chained(Indexed next) const {
    next.of_copy_ = of_copy_ || source_.defined();
    return next;
  }
  void assign(const Tensor& values) const;

  // Set only when index tensors made this a copy rather than a view.
  Tensor source_;
  std::vector<Index> indices_;
  bool of_copy_ = false;
};

}  // namespace retape

template <>
struct fmt::formatter<retape::Indexed> : fmt::formatter<retape::Tensor> {};
