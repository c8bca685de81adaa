#pragma once

#include <Eigen/Core>
#include <memory>
#include <type_traits>
#include <utility>

#include "retape/autograd/forward_ad.h"
#include "retape/autograd/grad_mode.h"
#include "retape/core/layout.h"
#include "retape/ops/creation.h"

// Eigen's matrices as tensors and back, without a copy. No other header includes this one, and the
// program supplies Eigen 3.4 or later.

namespace retape {

/// What to_eigen gives: an Eigen::Map of a tensor's elements, which it keeps alive. `Matrix` is a
/// plain matrix, vector or array type, and const for a view that only reads.
template <class Matrix>
class EigenView
    : public Eigen::Map<Matrix, Eigen::Unaligned, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>> {
  using Steps = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  using Map = Eigen::Map<Matrix, Eigen::Unaligned, Steps>;
  static constexpr bool is_vector = Matrix::IsVectorAtCompileTime;
  static constexpr bool writes = !std::is_const_v<Matrix>;

 public:
  /// Throws unless the tensor suits `Matrix`.
  explicit EigenView(const Tensor& tensor) : Map(map_of(tensor)), storage_(tensor.impl().storage) {
    note_write();
  }
  EigenView(const EigenView&) = default;
  ~EigenView() { note_write(); }

  /// As for any Map, an assignment writes the elements.
  using Map::operator=;
  EigenView& operator=(const EigenView& other) {
    if (this != &other) Map::operator=(other);
    return *this;
  }

 private:
  // The writes themselves cannot be seen, so the start and the end of the view stand for them.
  void note_write() const {
    if constexpr (writes) storage_->note_write("to_eigen");
  }

  static void check_access(const Tensor& tensor) {
    constexpr DType dtype = dtype_of<typename Matrix::Scalar>;
    RETAPE_CHECK(tensor.device().is_cpu(), DeviceError,
                 "to_eigen: the tensor is on {}; move it with cpu()", tensor.device());
    RETAPE_CHECK(tensor.dtype() == dtype, DTypeError,
                 "to_eigen: the matrix holds {} and the tensor {}; convert it with to()", dtype,
                 tensor.dtype());
    RETAPE_CHECK(!tensor.requires_grad() || !is_grad_enabled(), AutogradError,
                 "to_eigen: the tensor requires grad, and no gradient can follow Eigen; detach it");
    RETAPE_CHECK(!detail::has_tangent(tensor), AutogradError,
                 "to_eigen: the tensor has a tangent, which cannot follow Eigen; detach it");
    const detail::Storage& storage = *tensor.impl().storage;
    RETAPE_CHECK(!writes || detail::is_writable(tensor), ValueError,
                 "to_eigen: the tensor is read-only, or its elements overlap; clone it, or ask for "
                 "a const matrix");
    RETAPE_CHECK(!writes || !storage.is_inference() || detail::Storage::is_inference_mode(),
                 AutogradError,
                 "to_eigen: a tensor that was made in inference mode cannot be changed outside it; "
                 "clone it, or ask for a const matrix");
  }

  static int64_t step_along(const Tensor& tensor, int64_t dim) {
    if (tensor.numel() == 0 || tensor.size(dim) == 1) return 1;
    // Eigen::Ref takes a stride of zero to mean the default one, and would read other memory.
    RETAPE_CHECK(tensor.stride(dim) > 0, ShapeError,
                 "to_eigen: dim {} of the tensor is expanded; call contiguous()", dim);
    return tensor.stride(dim);
  }

  static Map map_of(const Tensor& tensor) {
    RETAPE_CHECK(tensor.dim() == 2 || (is_vector && tensor.dim() == 1), ShapeError,
                 "to_eigen: a tensor of shape {} is no {}", tensor.shape(),
                 is_vector ? "vector" : "matrix");
    const bool is_row = Matrix::RowsAtCompileTime == 1;
    const int64_t rows = tensor.dim() == 1 && is_row ? 1 : tensor.size(0);
    const int64_t columns = tensor.dim() == 1 && !is_row ? 1 : tensor.size(-1);
    const auto fits = [](int64_t size, int fixed, int most) {
      return (fixed == Eigen::Dynamic || size == fixed) && (most == Eigen::Dynamic || size <= most);
    };
    RETAPE_CHECK(fits(rows, Matrix::RowsAtCompileTime, Matrix::MaxRowsAtCompileTime) &&
                     fits(columns, Matrix::ColsAtCompileTime, Matrix::MaxColsAtCompileTime),
                 ShapeError, "to_eigen: shape {} does not fit the fixed sizes of the Eigen type",
                 tensor.shape());
    check_access(tensor);
    const int64_t down = step_along(tensor, 0);
    const int64_t across = step_along(tensor, tensor.dim() - 1);
    return Map(tensor.data_ptr<typename Matrix::Scalar>(), rows, columns,
               Matrix::IsRowMajor ? Steps(down, across) : Steps(across, down));
  }

  detail::Ref<detail::Storage> storage_;
};

/// A CPU tensor's elements as an Eigen matrix, in any strides: `to_eigen<Eigen::MatrixXf>(t)`, or
/// `to_eigen<const Eigen::Vector3d>(t)` to read. In grad mode the tensor must not require grad.
template <class Matrix>
EigenView<Matrix> to_eigen(const Tensor& tensor) {
  return EigenView<Matrix>(tensor);
}

namespace detail {

/// An Eigen object whose elements lie in memory, unlike those of a sum or a product.
template <class Matrix>
concept StoredByEigen = ((std::remove_cvref_t<Matrix>::Flags & Eigen::DirectAccessBit) != 0);

/// Whether a temporary takes the elements with it when it goes.
template <class Matrix>
inline constexpr bool owns_elements = std::is_base_of_v<Eigen::PlainObjectBase<Matrix>, Matrix>;
template <class Matrix>
inline constexpr bool owns_elements<EigenView<Matrix>> = true;

/// Such a Ref may hold a copy of what it was made from, and cannot be moved safely.
template <class Matrix>
inline constexpr bool may_hold_copy = false;
template <class Matrix, int Options, class Steps>
inline constexpr bool may_hold_copy<Eigen::Ref<const Matrix, Options, Steps>> = true;

template <class Matrix>
Tensor borrow_eigen(Matrix& matrix, BlobOptions options = {}) {
  if constexpr (Matrix::IsVectorAtCompileTime) {
    options.strides = Strides{matrix.innerStride()};
    return from_blob(matrix.data(), {matrix.size()}, options);
  } else {
    options.strides = Strides{matrix.rowStride(), matrix.colStride()};
    return from_blob(matrix.data(), {matrix.rows(), matrix.cols()}, options);
  }
}

}  // namespace detail

/// An Eigen matrix, array, map or block as a CPU tensor on the same memory, with one dim for a
/// vector type and otherwise two. A temporary matrix moves into the tensor. Anything else is
/// borrowed, so its memory must outlive the tensor. Const elements give a read-only tensor.
template <detail::StoredByEigen Matrix>
  requires(!detail::may_hold_copy<std::remove_const_t<Matrix>>)
Tensor from_eigen(Matrix&& matrix) {
  using Owner = std::remove_cvref_t<Matrix>;
  if constexpr (!std::is_reference_v<Matrix> && detail::owns_elements<Owner>) {
    auto owner = std::make_unique<Owner>(std::forward<Matrix>(matrix));
    const auto release = [](void* kept) { delete static_cast<Owner*>(kept); };
    Tensor result = detail::borrow_eigen(*owner, {.deleter = release, .context = owner.get()});
    [[maybe_unused]] const Owner* now_the_tensors = owner.release();
    return result;
  } else {
    return detail::borrow_eigen(matrix);
  }
}

}  // namespace retape
