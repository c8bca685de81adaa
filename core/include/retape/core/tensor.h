#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/error.h"
#include "retape/core/options.h"
#include "retape/core/scalar.h"
#include "retape/core/tensor_impl.h"

namespace retape {

class Index;
class Indexed;
class Operand;
struct ValuesAndIndices;

namespace autograd {
class Node;
}

/// A handle to a strided array. Copies share the array, so `const` guards only the handle.
///
/// Methods mean what PyTorch's do, and those that end in `_` write in place. They are all
/// declared here and each is defined in the layer that owns it.
class RETAPE_API Tensor {
 public:
  /// An absent tensor, such as a missing bias.
  Tensor() = default;
  explicit Tensor(detail::Ref<detail::TensorImpl> impl) : impl_(std::move(impl)) {}

  // Assignment rebinds the handle. On a temporary it would do nothing, so it does not compile.
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;
  ~Tensor() = default;

  // ---- Attributes

  bool defined() const { return static_cast<bool>(impl_); }
  bool is_same(const Tensor& other) const { return impl_.get() == other.impl_.get(); }
  const Shape& shape() const { return impl().shape; }
  const Shape& size() const { return impl().shape; }
  int64_t size(int64_t dim) const;
  const Strides& stride() const { return impl().strides; }
  int64_t stride(int64_t dim) const;
  int64_t storage_offset() const { return impl().offset; }
  int64_t dim() const { return impl().shape.size(); }
  int64_t numel() const { return impl().numel; }
  DType dtype() const { return impl().dtype; }
  int64_t element_size() const { return retape::element_size(dtype()); }
  bool is_floating_point() const { return retape::is_floating_point(dtype()); }
  bool is_complex() const { return retape::is_complex(dtype()); }
  Device device() const { return impl().device; }
  bool is_cuda() const { return device().type() == DeviceType::cuda; }
  TensorOptions options() const { return {.dtype = dtype(), .device = device()}; }
  bool is_contiguous() const { return impl().contiguous; }
  bool is_contiguous(MemoryFormat format) const;

  // ---- Values out

  /// The first element, on the tensor's device. After writing through it, call bump_version.
  void* data_ptr() const { return impl().data(); }
  template <class T>
  T* data_ptr() const {
    RETAPE_CHECK(dtype() == dtype_of<T>, DTypeError, "data_ptr: asked for {}, but the tensor is {}",
                 dtype_of<T>, dtype());
    return static_cast<T*>(data_ptr());
  }

  /// Tells autograd that the elements were changed from outside.
  void bump_version() const { impl().storage->note_write("bump_version"); }

  /// The only element.
  Scalar item() const;
  template <class T>
  T item() const {
    return item().to<T>();
  }

  /// All elements in row-major order, converted to T.
  template <class T>
  std::vector<T> to_vector() const {
    const Tensor values = detach().to(dtype_of<T>).cpu().contiguous();
    const T* first = values.data_ptr<T>();
    return std::vector<T>(first, first + values.numel());
  }

  // ---- Autograd

  bool requires_grad() const;
  const Tensor& requires_grad_(bool requires_grad = true) const;
  bool is_leaf() const;
  /// Null for a leaf.
  const autograd::Node* grad_fn() const;
  /// Undefined until a backward pass reaches this leaf.
  Tensor grad() const;
  void set_grad(const Tensor& grad) const;
  /// Makes every handle to this leaf show other elements, as moving a parameter does.
  void set_data(const Tensor& data) const;
  Tensor detach() const;
  void backward(const BackwardOptions& options = {}) const;
  void backward(const Tensor& gradient, const BackwardOptions& options = {}) const;

  // ---- Copies and conversion

  Tensor to(DType dtype) const;
  Tensor to(Device device) const;
  Tensor to(Device device, DType dtype) const;
  Tensor cpu() const { return to(Device()); }
  Tensor clone(MemoryFormat format = MemoryFormat::preserve) const;
  Tensor contiguous(MemoryFormat format = MemoryFormat::contiguous) const;
  const Tensor& copy_(const Tensor& source) const;
  const Tensor& fill_(const Operand& value) const;
  const Tensor& zero_() const;
  const Tensor& uniform_(double from = 0, double to = 1, const GeneratorOptions& = {}) const;
  const Tensor& normal_(double mean = 0, double std = 1, const GeneratorOptions& = {}) const;

  // ---- Views

  Tensor view(const Shape& shape) const;
  Tensor reshape(const Shape& shape) const;
  Tensor flatten(int64_t start_dim = 0, int64_t end_dim = -1) const;
  Tensor squeeze() const;
  Tensor squeeze(const Dims& dims) const;
  Tensor unsqueeze(int64_t dim) const;
  Tensor permute(const Dims& dims) const;
  Tensor transpose(int64_t dim0, int64_t dim1) const;
  Tensor t() const;
  Tensor expand(const Shape& shape) const;
  Tensor select(int64_t dim, int64_t index) const;
  Tensor slice(int64_t dim, std::optional<int64_t> start = {}, std::optional<int64_t> end = {},
               int64_t step = 1) const;
  Tensor as_strided(const Shape& size, const Strides& stride,
                    std::optional<int64_t> storage_offset = {}) const;
  Tensor view_as_real() const;
  Tensor view_as_complex() const;

  // ---- Indexing

  /// `t[0]`, `t[mask]`, `t[{rt::Slice(), 1}]`. Assigning to the result writes into this tensor.
  Indexed operator[](const Index& index) const;
  Indexed operator[](std::initializer_list<Index> indices) const;
  Tensor index(const std::vector<Index>& indices) const;
  const Tensor& index_put_(const std::vector<Index>& indices, const Operand& values,
                           const IndexPutOptions& options = {}) const;
  Tensor index_select(int64_t dim, const Tensor& index) const;
  Tensor gather(int64_t dim, const Tensor& index) const;
  Tensor nonzero() const;

  // ---- Pointwise, one operand

  // clang-format off
  Tensor neg() const;         const Tensor& neg_() const;
  Tensor sqrt() const;        const Tensor& sqrt_() const;
  Tensor exp() const;         const Tensor& exp_() const;
  Tensor log() const;         const Tensor& log_() const;
  Tensor sin() const;         const Tensor& sin_() const;
  Tensor cos() const;         const Tensor& cos_() const;
  Tensor tanh() const;        const Tensor& tanh_() const;
  Tensor sigmoid() const;     const Tensor& sigmoid_() const;
  Tensor relu() const;        const Tensor& relu_() const;
  Tensor conj() const;

  // ---- Pointwise, several operands

  Tensor add(const Operand& other, const AlphaOptions& = {}) const;
  Tensor sub(const Operand& other, const AlphaOptions& = {}) const;
  const Tensor& add_(const Operand& other, const AlphaOptions& = {}) const;
  const Tensor& sub_(const Operand& other, const AlphaOptions& = {}) const;
  Tensor mul(const Operand& other) const;   const Tensor& mul_(const Operand& other) const;
  Tensor div(const Operand& other) const;   const Tensor& div_(const Operand& other) const;
  Tensor eq(const Operand& other) const;    const Tensor& eq_(const Operand& other) const;
  Tensor ne(const Operand& other) const;    const Tensor& ne_(const Operand& other) const;
  Tensor lt(const Operand& other) const;    const Tensor& lt_(const Operand& other) const;
  Tensor le(const Operand& other) const;    const Tensor& le_(const Operand& other) const;
  Tensor gt(const Operand& other) const;    const Tensor& gt_(const Operand& other) const;
  Tensor ge(const Operand& other) const;    const Tensor& ge_(const Operand& other) const;
  // clang-format on

  // ---- Reductions. No dims means all of them.

  Tensor sum(const Dims& dims = {}, const ReduceOptions& options = {}) const;
  Tensor sum_to_size(const Shape& shape) const;
  Tensor mean(const Dims& dims = {}, const ReduceOptions& options = {}) const;
  ValuesAndIndices max(int64_t dim, const KeepdimOptions& options = {}) const;
  ValuesAndIndices min(int64_t dim, const KeepdimOptions& options = {}) const;
  Tensor argmax(std::optional<int64_t> dim = {}, const KeepdimOptions& options = {}) const;
  Tensor argmin(std::optional<int64_t> dim = {}, const KeepdimOptions& options = {}) const;
  Tensor softmax(int64_t dim) const;
  Tensor log_softmax(int64_t dim) const;

  // ---- Order

  Tensor argsort(int64_t dim = -1, const SortOptions& options = {}) const;

  // ---- Products

  Tensor matmul(const Tensor& other) const;
  Tensor mm(const Tensor& other) const;
  Tensor bmm(const Tensor& other) const;

  /// For retape's own layers; not a stable interface.
  detail::TensorImpl& impl() const {
    RETAPE_CHECK(impl_, ValueError, "the tensor is undefined; test it with defined()");
    return *impl_;
  }

 private:
  detail::Ref<detail::TensorImpl> impl_;
};

struct ValuesAndIndices {
  Tensor values;
  Tensor indices;
};

/// A parameter that takes a tensor or a plain number. It borrows the tensor, so do not keep one.
class RETAPE_API Operand {
 public:
  Operand(const Tensor& tensor) : tensor_(&tensor) {}
  Operand(const Scalar& number);
  template <detail::Number T>
  Operand(T number) : Operand(Scalar(number)) {}
  Operand(const Operand&) = delete;
  Operand& operator=(const Operand&) = delete;
  ~Operand() = default;

  const Tensor& operator*() const { return *tensor_; }
  const Tensor* operator->() const { return tensor_; }

 private:
  Tensor number_;
  const Tensor* tensor_ = &number_;
};

/// As PyTorch prints it.
RETAPE_API std::string to_string(const Tensor& tensor);

namespace detail {
/// The name that a tensor's grad_fn prints under, or "" for a leaf.
RETAPE_API std::string grad_fn_label(const Tensor& tensor);
}  // namespace detail

}  // namespace retape

RETAPE_PRINTABLE(Tensor)
