#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

namespace retape {

/// A number, or lists of them in braces to any depth: `{{1, 2}, {3, 4}}`.
class Nested {
 public:
  template <detail::Number T>
  Nested(T number) : number_(number), is_list_(false) {}
  Nested(const Scalar& number) : number_(number), is_list_(false) {}
  Nested(std::initializer_list<Nested> items) : items_(items) {}
  explicit Nested(std::vector<Nested> items) : items_(std::move(items)) {}
  Nested() = default;

  bool is_list() const { return is_list_; }
  const Scalar& number() const { return number_; }
  const std::vector<Nested>& items() const { return items_; }

 private:
  Scalar number_;
  std::vector<Nested> items_;
  bool is_list_ = true;
};

/// Without a dtype it is bool, int64, the default dtype or its complex pair, as the numbers need.
RETAPE_API Tensor tensor(const Nested& values, const TensorOptions& options = {});

struct BlobOptions {
  std::optional<Strides> strides = {};  ///< contiguous if not given
  Device device = {};
  /// Called with `context` when the last tensor on the memory goes, but not if from_blob throws.
  void (*deleter)(void* context) = nullptr;
  void* context = nullptr;  ///< the data pointer if not given
};

/// Borrows memory, which must outlive every tensor on it. A tensor on const data is read-only.
RETAPE_API Tensor from_blob(void* data, const Shape& shape, DType dtype, const BlobOptions& = {});
RETAPE_API Tensor from_blob(const void* data, const Shape& shape, DType dtype,
                            const BlobOptions& = {});

template <class T>
  requires detail::Number<std::remove_const_t<T>>
Tensor from_blob(T* data, const Shape& shape, const BlobOptions& options = {}) {
  return from_blob(data, shape, dtype_of<T>, options);
}

namespace detail {

template <class Values>
concept NumberArray = requires(const Values& values) {
  values.size();
  requires Number<std::remove_cvref_t<decltype(*values.data())>>;
};

/// Gives a flat tensor of a program's values its shape and options, copying it if `must_copy`.
RETAPE_API Tensor adopt_values(const Tensor& flat, const Shape& shape, const TensorOptions& options,
                               bool must_copy);

}  // namespace detail

/// Copies a vector, span or array. The dtype is that of its elements unless one is given.
template <detail::NumberArray Values>
Tensor tensor(const Values& values, const Shape& shape, const TensorOptions& options = {}) {
  return detail::adopt_values(from_blob(values.data(), values.size()), shape, options, true);
}

template <detail::NumberArray Values>
Tensor tensor(const Values& values) {
  return tensor(values, values.size());
}

/// Takes over the vector's memory. If it throws, the vector keeps its elements.
template <detail::Number T>
  requires(!std::is_same_v<T, bool>)
Tensor tensor(std::vector<T>&& values, const Shape& shape, const TensorOptions& options = {}) {
  auto* owner = new std::vector<T>;
  const auto release = [](void* vector) { delete static_cast<std::vector<T>*>(vector); };
  const Tensor flat =
      from_blob(values.data(), values.size(), {.deleter = release, .context = owner});
  Tensor result = detail::adopt_values(flat, shape, options, false);
  *owner = std::move(values);
  return result;
}

/// The elements are not set.
RETAPE_API Tensor empty(const Shape& shape, const TensorOptions& options = {});
RETAPE_API Tensor zeros(const Shape& shape, const TensorOptions& options = {});
RETAPE_API Tensor ones(const Shape& shape, const TensorOptions& options = {});
RETAPE_API Tensor full(const Shape& shape, const Scalar& value, const TensorOptions& options = {});

/// With the shape, order of dims, dtype and device of `input`, unless the options name others.
RETAPE_API Tensor empty_like(const Tensor& input, const LikeOptions& options = {});
RETAPE_API Tensor zeros_like(const Tensor& input, const LikeOptions& options = {});
RETAPE_API Tensor ones_like(const Tensor& input, const LikeOptions& options = {});
RETAPE_API Tensor full_like(const Tensor& input, const Scalar& value, const LikeOptions& = {});

/// From `start` up to but not including `end`.
RETAPE_API Tensor arange(const Scalar& start, const Scalar& end, const Scalar& step,
                         const TensorOptions& options = {});
inline Tensor arange(const Scalar& start, const Scalar& end, const TensorOptions& options = {}) {
  return arange(start, end, 1, options);
}
inline Tensor arange(const Scalar& end, const TensorOptions& options = {}) {
  return arange(0, end, 1, options);
}

/// `steps` evenly spaced numbers, both ends included.
RETAPE_API Tensor linspace(const Scalar& start, const Scalar& end, int64_t steps,
                           const TensorOptions& options = {});

struct LogspaceOptions {
  double base = 10;
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
  bool requires_grad = false;
};

/// The base to each power in the linspace.
RETAPE_API Tensor logspace(const Scalar& start, const Scalar& end, int64_t steps,
                           const LogspaceOptions& options = {});

RETAPE_API Tensor eye(int64_t n, int64_t m, const TensorOptions& options = {});
inline Tensor eye(int64_t n, const TensorOptions& options = {}) { return eye(n, n, options); }

}  // namespace retape
