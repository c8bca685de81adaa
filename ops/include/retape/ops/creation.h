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

/// The type that holds a C++ number in a tensor. Unsigned types wider than a byte become int64.
template <class T>
using ElementFor = std::conditional_t<std::is_unsigned_v<T> && (sizeof(T) > 1), int64_t, T>;

/// The numbers at the bottom of nested containers, and how deep they are.
template <class T>
struct Nesting {};

template <Number T>
struct Nesting<T> {
  using Element = ElementFor<T>;
  static constexpr int depth = 0;
};

template <class Values>
  requires requires(const Values& values) {
    values.size();
    typename Nesting<std::remove_cv_t<typename Values::value_type>>::Element;
  }
struct Nesting<Values> {
  using Inner = Nesting<std::remove_cv_t<typename Values::value_type>>;
  using Element = typename Inner::Element;
  static constexpr int depth = Inner::depth + 1;
};

/// Numbers side by side in memory, which are a dtype's elements as they are.
template <class Values>
concept NumberArray = requires(const Values& values) {
  values.size();
  requires Number<std::remove_cvref_t<decltype(*values.data())>>;
  requires std::is_same_v<std::remove_cvref_t<decltype(*values.data())>,
                          ElementFor<std::remove_cvref_t<decltype(*values.data())>>>;
};

template <class Values>
concept NumberContainer = NumberArray<Values> || (Nesting<Values>::depth > 0);

[[noreturn]] RETAPE_API void fail_as_ragged(const Shape& shape, int64_t dim);

/// The first container at each depth gives `shape`, and the others must agree with it.
template <class Values>
void measure(const Values& values, int64_t dim, Shape& shape) {
  const auto size = static_cast<int64_t>(values.size());
  if (dim == shape.size()) shape.push_back(size);
  if (size != shape[dim]) fail_as_ragged(shape, dim);
  if constexpr (Nesting<Values>::depth > 1) {
    for (const auto& inner : values) measure(inner, dim + 1, shape);
  }
}

template <class Values, class Element>
void flatten_into(Element*& next, const Values& values) {
  for (const auto& value : values) {
    if constexpr (Nesting<Values>::depth > 1) {
      flatten_into(next, value);
    } else if constexpr (std::is_same_v<typename Values::value_type, Element>) {
      *next++ = value;
    } else {
      *next++ = Scalar(value).to<Element>();
    }
  }
}

/// Gives a contiguous tensor of a program's values its shape and options, copying it if
/// `must_copy`.
RETAPE_API Tensor adopt_values(const Tensor& flat, const Shape& shape, const TensorOptions& options,
                               bool must_copy);

}  // namespace detail

/// The elements are not set.
RETAPE_API Tensor empty(const Shape& shape, const TensorOptions& options = {});

namespace detail {

/// Copies a container's numbers into `shape`, or into the container's own if that is null.
template <class Values>
Tensor copy_values(const Values& values, const Shape* shape, const TensorOptions& options) {
  if constexpr (NumberArray<Values>) {
    const Tensor flat = from_blob(values.data(), values.size());
    return adopt_values(flat, shape ? *shape : flat.shape(), options, true);
  } else {
    using Element = typename Nesting<Values>::Element;
    Shape own;
    measure(values, 0, own);
    own.resize(Nesting<Values>::depth, 0);
    const Tensor copy = empty(own, {.dtype = dtype_of<Element>, .device = Device()});
    Element* next = copy.data_ptr<Element>();
    flatten_into(next, values);
    return adopt_values(copy, shape ? *shape : own, options, false);
  }
}

/// Makes the `{}` of `tensor(values, {})` a shape without dims, and not ambiguous.
enum class NoDims {};

}  // namespace detail

/// Copies a vector, span or array, or such containers nested to any depth. The dtype is that of
/// the numbers unless one is given; unsigned numbers wider than a byte become int64.
template <detail::NumberContainer Values>
Tensor tensor(const Values& values, const TensorOptions& options = {}) {
  return detail::copy_values(values, nullptr, options);
}

/// The same numbers in row-major order, in the given shape.
template <detail::NumberContainer Values>
Tensor tensor(const Values& values, const Shape& shape, const TensorOptions& options = {}) {
  return detail::copy_values(values, &shape, options);
}

/// `tensor(values, {})` makes a 0-d tensor of the only number.
template <class Values>
  requires detail::NumberContainer<std::remove_cvref_t<Values>>
Tensor tensor(Values&& values, detail::NoDims /*shape*/) {
  return tensor(values, Shape());
}

/// Takes over the vector's memory. If it throws, the vector keeps its elements.
template <detail::Number T>
  requires detail::NumberArray<std::vector<T>>
Tensor tensor(std::vector<T>&& values, const Shape& shape, const TensorOptions& options = {}) {
  auto* owner = new std::vector<T>;
  const auto release = [](void* vector) { delete static_cast<std::vector<T>*>(vector); };
  const Tensor flat =
      from_blob(values.data(), values.size(), {.deleter = release, .context = owner});
  Tensor result = detail::adopt_values(flat, shape, options, false);
  *owner = std::move(values);
  return result;
}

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

namespace detail {
/// The same two for ends that are 0-d tensors, which count as constants and may be batched.
RETAPE_API Tensor linspace_between(const Tensor& start, const Tensor& end, int64_t steps,
                                   const TensorOptions& options);
RETAPE_API Tensor logspace_between(const Tensor& start, const Tensor& end, int64_t steps,
                                   const LogspaceOptions& options);
}  // namespace detail

RETAPE_API Tensor eye(int64_t n, int64_t m, const TensorOptions& options = {});
inline Tensor eye(int64_t n, const TensorOptions& options = {}) { return eye(n, n, options); }

/// The positions on and below a diagonal of a `row` by `col` matrix, in row-major order. The result
/// has their rows above their columns, in int64 or int32.
RETAPE_API Tensor tril_indices(int64_t row, int64_t col, int64_t offset = 0,
                               const TensorOptions& options = {});
/// The same for the positions on and above a diagonal.
RETAPE_API Tensor triu_indices(int64_t row, int64_t col, int64_t offset = 0,
                               const TensorOptions& options = {});

}  // namespace retape
