#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "retape/core/accessor.h"
#include "retape/core/api.h"
#include "retape/core/error.h"
#include "retape/core/kernel_recorder.h"
#include "retape/core/options.h"
#include "retape/core/print.h"
#include "retape/core/scalar.h"
#include "retape/core/tensor_impl.h"

namespace retape {

class Bound;
class HookHandle;
class Index;
class Nested;
class Operand;
class Tensor;
struct BackwardOptions;
struct ClampOptions;
struct MinAndMax;
struct Unique;
struct ValuesAndIndices;

namespace autograd {
class Node;
}
namespace cuda {
class Stream;
}
namespace detail {
class BracedIndexList;

/// The elements in host memory: the tensor itself, or a copy from another device. Everything in
/// retape that reads elements on the host gets them here, which lets a kernels::Recorder notice.
RETAPE_API Tensor read_on_host(const Tensor& tensor);
}  // namespace detail

/// A handle to a strided array. Copies share the array, so `const` guards only the handle.
///
/// Methods mean what PyTorch's do, and those that end in `_` write in place. They are all
/// declared here and each is defined in the layer that owns it.
class RETAPE_API Tensor {
 public:
  /// An absent tensor, such as a missing bias.
  Tensor() = default;
  explicit Tensor(detail::Ref<detail::TensorImpl> impl) : impl_(std::move(impl)) {}

  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  ~Tensor() = default;

  /// Makes a named handle show another tensor.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;

  // NOLINTBEGIN(misc-unconventional-assign-operator): these write, so there is nothing to chain
  /// `t(0, 1) = 5` and `t[mask] = values` write into `t`. Assigning to any other temporary would
  /// change nothing, so it throws.
  void operator=(const Operand& values) &&;
  void operator=(const Tensor& values) &&;
  // NOLINTEND(misc-unconventional-assign-operator)

  // ---- Attributes

  bool defined() const { return static_cast<bool>(impl_); }
  bool is_same(const Tensor& other) const { return impl_.get() == other.impl_.get(); }
  // On a temporary these return copies, because in `for (auto size : m[0].shape())` a reference
  // would dangle.
  const Shape& shape() const& { return impl().shape; }
  Shape shape() const&& { return impl().shape; }
  const Shape& size() const& { return impl().shape; }
  Shape size() const&& { return impl().shape; }
  int64_t size(int64_t dim) const { return shape()[position_of("size", dim)]; }
  const Strides& stride() const& { return impl().strides; }
  Strides stride() const&& { return impl().strides; }
  int64_t stride(int64_t dim) const { return stride()[position_of("stride", dim)]; }
  int64_t storage_offset() const {
    if (detail::is_recording_kernels() && !impl().storage->is_batched()) {
      detail::record_placement(*impl().storage);
    }
    return impl().offset;
  }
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

  /// The first element, on the tensor's device, for as long as a tensor shows these elements. After
  /// writing through it, call bump_version.
  void* data_ptr() const {
    void* first = impl().data();
    if (detail::is_recording_kernels()) [[unlikely]] {
      detail::record_exposure(*impl().storage);
    }
    return first;
  }
  template <class T>
  T* data_ptr() const {
    RETAPE_CHECK(dtype() == dtype_of<T>, DTypeError, "data_ptr: asked for {}, but the tensor is {}",
                 dtype_of<T>, dtype());
    return static_cast<T*>(data_ptr());
  }

  /// For loops: `auto m = t.accessor<float, 2>(); m[i][j] = 0;`. It keeps the elements alive.
  template <class T, int Rank>
  Accessor<T, Rank> accessor() const {
    RETAPE_CHECK(dim() == Rank, ShapeError, "accessor: asked for {} dims, but the shape is {}",
                 Rank, shape());
    return {data_ptr<T>(), shape().data(), stride().data(), impl().storage.get()};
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
    const Tensor values = detail::read_on_host(detach().to(dtype_of<T>).contiguous());
    using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;  // true may be any byte
    const auto* first = reinterpret_cast<const Stored*>(values.impl().data());
    return std::vector<T>(first, first + values.numel());
  }

  // ---- Autograd

  bool requires_grad() const;
  const Tensor& requires_grad_(bool requires_grad = true) const;
  bool is_leaf() const;
  /// Null for a leaf.
  const autograd::Node* grad_fn() const;
  /// Undefined until a backward pass reaches this leaf, or this tensor after retain_grad.
  Tensor grad() const;
  void set_grad(const Tensor& grad) const;
  /// Makes every handle to this leaf show other elements, as moving a parameter does.
  void set_data(const Tensor& data) const;
  Tensor data() const { return detach(); }
  Tensor detach() const;
  const Tensor& detach_() const;
  void backward() const;
  void backward(const BackwardOptions& options) const;
  void backward(const Tensor& gradient) const;
  void backward(const Tensor& gradient, const BackwardOptions& options) const;
  /// Makes backward fill grad() although this is no leaf.
  void retain_grad() const;
  bool retains_grad() const { return static_cast<bool>(impl().history.retainer); }
  /// Backward calls `hook(grad)` with the whole gradient. It returns nothing, or a replacement.
  template <class Hook>
  HookHandle register_hook(Hook hook) const;
  /// Backward calls `hook(leaf)` once it has added to this leaf's grad().
  template <class Hook>
  HookHandle register_post_accumulate_grad_hook(Hook hook) const;
  /// Whether the elements were made in InferenceMode.
  bool is_inference() const { return impl().storage->is_inference(); }

  // ---- Copies and conversion

  Tensor to(DType dtype) const;
  Tensor to(Device device, const CopyOptions& options = {}) const;
  Tensor to(Device device, DType dtype, const CopyOptions& options = {}) const;
  Tensor cpu() const { return to(Device()); }
  Tensor cuda(int index = 0) const { return to(Device(DeviceType::cuda, index)); }
  /// "retape.FloatTensor", "retape.cuda.LongTensor" and so on.
  std::string type() const;
  Tensor type(DType dtype) const { return to(dtype); }
  Tensor type_as(const Tensor& other) const { return to(other.device(), other.dtype()); }
  Tensor clone(MemoryFormat format = MemoryFormat::preserve) const;
  Tensor contiguous(MemoryFormat format = MemoryFormat::contiguous) const;
  const Tensor& copy_(const Tensor& source, const CopyOptions& options = {}) const;
  const Tensor& fill_(const Operand& value) const;
  const Tensor& zero_() const;

  /// A copy in page-locked host memory, which a card can read and write while the host goes on.
  Tensor pin_memory() const;
  bool is_pinned() const;
  /// Keeps the memory from being reused until a stream other than the one that it was made on is
  /// done with it too.
  void record_stream(const cuda::Stream& stream) const;

  // ---- New tensors, with this one's dtype and device unless the options name others

  Tensor new_empty(const Shape& shape, const TensorOptions& options = {}) const;
  Tensor new_zeros(const Shape& shape, const TensorOptions& options = {}) const;
  Tensor new_ones(const Shape& shape, const TensorOptions& options = {}) const;
  Tensor new_full(const Shape& shape, const Scalar& value, const TensorOptions& options = {}) const;
  Tensor new_tensor(const Nested& values, const TensorOptions& options = {}) const;

  // ---- Random numbers

  /// Ones with the probabilities that this tensor holds, and otherwise zeros.
  Tensor bernoulli(const GeneratorOptions& options = {}) const;
  const Tensor& bernoulli_(const Operand& p, const GeneratorOptions& options = {}) const;
  Tensor multinomial(int64_t num_samples, const MultinomialOptions& options = {}) const;
  const Tensor& uniform_(double from = 0, double to = 1, const GeneratorOptions& = {}) const;
  const Tensor& normal_(double mean = 0, double std = 1, const GeneratorOptions& = {}) const;
  /// Whole numbers in [from, to). Without `to`, up to the largest that the dtype counts to exactly.
  const Tensor& random_(int64_t from, std::optional<int64_t> to,
                        const GeneratorOptions& = {}) const;
  /// Whole numbers in [0, to).
  const Tensor& random_(std::optional<int64_t> to = {}, const GeneratorOptions& = {}) const;
  /// Draws from the exponential distribution whose rate is `lambd`.
  const Tensor& exponential_(double lambd = 1, const GeneratorOptions& = {}) const;

  // ---- Views. Those that end in `_` change the layout that this tensor shows.

  Tensor view(const Shape& shape) const;
  Tensor view_as(const Tensor& other) const;
  Tensor reshape(const Shape& shape) const;
  Tensor reshape_as(const Tensor& other) const;
  Tensor flatten(int64_t start_dim = 0, int64_t end_dim = -1) const;
  Tensor unflatten(int64_t dim, const Shape& sizes) const;
  Tensor squeeze() const;
  const Tensor& squeeze_() const;
  Tensor squeeze(const Dims& dims) const;
  const Tensor& squeeze_(const Dims& dims) const;
  Tensor unsqueeze(int64_t dim) const;
  const Tensor& unsqueeze_(int64_t dim) const;
  Tensor permute(const Dims& dims) const;
  Tensor movedim(const Dims& source, const Dims& destination) const;
  Tensor transpose(int64_t dim0, int64_t dim1) const;
  const Tensor& transpose_(int64_t dim0, int64_t dim1) const;
  Tensor t() const;
  const Tensor& t_() const;
  /// All dims in reverse order.
  Tensor T() const;
  /// The last two dims swapped.
  Tensor mT() const;
  Tensor expand(const Shape& shape) const;
  Tensor expand_as(const Tensor& other) const;
  Tensor broadcast_to(const Shape& shape) const;
  Tensor select(int64_t dim, int64_t index) const;
  Tensor slice(int64_t dim, std::optional<int64_t> start = {}, std::optional<int64_t> end = {},
               int64_t step = 1) const;
  Tensor narrow(int64_t dim, int64_t start, int64_t length) const;
  Tensor diagonal(int64_t offset = 0, int64_t dim1 = 0, int64_t dim2 = 1) const;
  Tensor unfold(int64_t dim, int64_t size, int64_t step) const;
  Tensor as_strided(const Shape& size, const Strides& stride,
                    std::optional<int64_t> storage_offset = {}) const;
  const Tensor& as_strided_(const Shape& size, const Strides& stride,
                            std::optional<int64_t> storage_offset = {}) const;
  Tensor view_as_real() const;
  Tensor view_as_complex() const;
  std::vector<Tensor> split(int64_t split_size, int64_t dim = 0) const;
  std::vector<Tensor> split(const Shape& split_sizes, int64_t dim = 0) const;
  /// Makes `{4}` a list of one size, not a number.
  template <class Integer = int64_t>
  std::vector<Tensor> split(std::initializer_list<Integer> split_sizes, int64_t dim = 0) const {
    return split(std::vector<Integer>(split_sizes), dim);
  }
  std::vector<Tensor> chunk(int64_t chunks, int64_t dim = 0) const;
  std::vector<Tensor> unbind(int64_t dim = 0) const;
  /// Exactly `sections` views, whose sizes differ by at most one.
  std::vector<Tensor> tensor_split(int64_t sections, int64_t dim = 0) const;
  /// The views between the given positions.
  std::vector<Tensor> tensor_split(const Shape& indices, int64_t dim = 0) const;
  /// Makes `{4}` a list of one position, not a number.
  template <class Integer = int64_t>
  std::vector<Tensor> tensor_split(std::initializer_list<Integer> indices, int64_t dim = 0) const {
    return tensor_split(std::vector<Integer>(indices), dim);
  }

  // ---- Copies that rearrange

  Tensor repeat(const Shape& repeats) const;
  Tensor tile(const Shape& repeats) const;
  Tensor repeat_interleave(const Operand& repeats, std::optional<int64_t> dim = {},
                           const RepeatInterleaveOptions& options = {}) const;
  Tensor flip(const Dims& dims) const;
  Tensor roll(const Shape& shifts, const Dims& dims = {}) const;
  Tensor tril(int64_t diagonal = 0) const;
  const Tensor& tril_(int64_t diagonal = 0) const;
  Tensor triu(int64_t diagonal = 0) const;
  const Tensor& triu_(int64_t diagonal = 0) const;
  Tensor diag(int64_t diagonal = 0) const;
  /// A square matrix with all the elements along one diagonal.
  Tensor diagflat(int64_t offset = 0) const;
  /// Reverses dim 1.
  Tensor fliplr() const;
  /// Reverses dim 0.
  Tensor flipud() const;
  /// Turns `k` quarters, from the first of two dims toward the second.
  Tensor rot90(int64_t k = 1, const Dims& dims = {0, 1}) const;

  // ---- Indexing

  /// `t(0, 1)`, `t(mask)`, `t(rt::Slice(), 1)`. Assigning to the result writes into this tensor.
  template <class... Rest>
  Tensor operator()(const detail::IndexList& first, const Rest&... rest) const&;
  template <class... Rest>
  Tensor operator()(const detail::IndexList& first, const Rest&... rest) &&;
  /// The same, with several indices in braces: `t[0]`, `t[{rt::Slice(), 1}]`.
  Tensor operator[](const detail::BracedIndexList& indices) const&;
  Tensor operator[](const detail::BracedIndexList& indices) &&;
#if defined(__cpp_multidimensional_subscript)
  /// From C++23 on, `t[0, 1]` is `t(0, 1)`.
  template <class... Rest>
  Tensor operator[](const detail::IndexList& first, const Index& second,
                    const Rest&... rest) const& {
    return (*this)(first, second, rest...);
  }
  template <class... Rest>
  Tensor operator[](const detail::IndexList& first, const Index& second, const Rest&... rest) && {
    return std::move(*this)(first, second, rest...);
  }
#endif
  Tensor index(const std::vector<Index>& indices) const;
  Tensor index_put(const std::vector<Index>& indices, const Operand& values,
                   const IndexPutOptions& options = {}) const;
  const Tensor& index_put_(const std::vector<Index>& indices, const Operand& values,
                           const IndexPutOptions& options = {}) const;
  Tensor index_select(int64_t dim, const Tensor& index) const;
  Tensor index_add(int64_t dim, const Tensor& index, const Tensor& source,
                   const AlphaOptions& options = {}) const;
  const Tensor& index_add_(int64_t dim, const Tensor& index, const Tensor& source,
                           const AlphaOptions& options = {}) const;
  Tensor gather(int64_t dim, const Tensor& index) const;
  Tensor take_along_dim(const Tensor& indices, std::optional<int64_t> dim = {}) const;
  Tensor scatter(int64_t dim, const Tensor& index, const Operand& src,
                 const ScatterOptions& options = {}) const;
  const Tensor& scatter_(int64_t dim, const Tensor& index, const Operand& src,
                         const ScatterOptions& options = {}) const;
  Tensor scatter_add(int64_t dim, const Tensor& index, const Tensor& src) const;
  const Tensor& scatter_add_(int64_t dim, const Tensor& index, const Tensor& src) const;
  Tensor masked_fill(const Tensor& mask, const Operand& value) const;
  const Tensor& masked_fill_(const Tensor& mask, const Operand& value) const;
  Tensor masked_select(const Tensor& mask) const;
  Tensor nonzero() const;
  /// Like scatter, but combines the values that meet at one position.
  Tensor scatter_reduce(int64_t dim, const Tensor& index, const Tensor& src, Reduce reduce,
                        const IncludeSelfOptions& options = {}) const;
  const Tensor& scatter_reduce_(int64_t dim, const Tensor& index, const Tensor& src, Reduce reduce,
                                const IncludeSelfOptions& options = {}) const;
  /// Combines each slice of `source` into the slice that its index names.
  Tensor index_reduce(int64_t dim, const Tensor& index, const Tensor& source, Reduce reduce,
                      const IncludeSelfOptions& options = {}) const;
  const Tensor& index_reduce_(int64_t dim, const Tensor& index, const Tensor& source, Reduce reduce,
                              const IncludeSelfOptions& options = {}) const;
  /// Sets the slices that `index` names to one value.
  Tensor index_fill(int64_t dim, const Tensor& index, const Operand& value) const;
  const Tensor& index_fill_(int64_t dim, const Tensor& index, const Operand& value) const;
  /// Replaces the slices that `index` names by those of `source`.
  Tensor index_copy(int64_t dim, const Tensor& index, const Tensor& source) const;
  const Tensor& index_copy_(int64_t dim, const Tensor& index, const Tensor& source) const;
  /// Replaces the elements where `mask` is true by the first elements of `source`, in order.
  Tensor masked_scatter(const Tensor& mask, const Tensor& source) const;
  const Tensor& masked_scatter_(const Tensor& mask, const Tensor& source) const;
  /// The elements at positions in the flattened tensor.
  Tensor take(const Tensor& index) const;
  /// Copies in which `src` replaces what select, slice or diagonal would show.
  Tensor select_scatter(const Tensor& src, int64_t dim, int64_t index) const;
  Tensor slice_scatter(const Tensor& src, int64_t dim = 0, std::optional<int64_t> start = {},
                       std::optional<int64_t> end = {}, int64_t step = 1) const;
  Tensor diagonal_scatter(const Tensor& src, int64_t offset = 0, int64_t dim1 = 0,
                          int64_t dim2 = 1) const;
  /// Sets the elements whose indices are all equal. `wrap` starts again below a tall matrix's
  /// square.
  const Tensor& fill_diagonal_(const Scalar& fill_value, bool wrap = false) const;

  // ---- Pointwise, one operand

  // clang-format off
  Tensor abs() const;         const Tensor& abs_() const;
  Tensor neg() const;         const Tensor& neg_() const;
  Tensor sign() const;        const Tensor& sign_() const;
  Tensor sgn() const;         const Tensor& sgn_() const;
  Tensor reciprocal() const;  const Tensor& reciprocal_() const;
  Tensor square() const;      const Tensor& square_() const;
  Tensor sqrt() const;        const Tensor& sqrt_() const;
  Tensor rsqrt() const;       const Tensor& rsqrt_() const;
  Tensor exp() const;         const Tensor& exp_() const;
  Tensor exp2() const;        const Tensor& exp2_() const;
  Tensor expm1() const;       const Tensor& expm1_() const;
  Tensor log() const;         const Tensor& log_() const;
  Tensor log2() const;        const Tensor& log2_() const;
  Tensor log10() const;       const Tensor& log10_() const;
  Tensor log1p() const;       const Tensor& log1p_() const;
  Tensor sin() const;         const Tensor& sin_() const;
  Tensor cos() const;         const Tensor& cos_() const;
  Tensor tan() const;         const Tensor& tan_() const;
  Tensor asin() const;        const Tensor& asin_() const;
  Tensor acos() const;        const Tensor& acos_() const;
  Tensor atan() const;        const Tensor& atan_() const;
  Tensor sinh() const;        const Tensor& sinh_() const;
  Tensor cosh() const;        const Tensor& cosh_() const;
  Tensor tanh() const;        const Tensor& tanh_() const;
  Tensor asinh() const;       const Tensor& asinh_() const;
  Tensor acosh() const;       const Tensor& acosh_() const;
  Tensor atanh() const;       const Tensor& atanh_() const;
  Tensor erf() const;         const Tensor& erf_() const;
  Tensor erfc() const;        const Tensor& erfc_() const;
  Tensor erfinv() const;      const Tensor& erfinv_() const;
  Tensor lgamma() const;      const Tensor& lgamma_() const;
  Tensor digamma() const;     const Tensor& digamma_() const;
  Tensor sigmoid() const;     const Tensor& sigmoid_() const;
  Tensor floor() const;       const Tensor& floor_() const;
  Tensor ceil() const;        const Tensor& ceil_() const;
  Tensor trunc() const;       const Tensor& trunc_() const;
  Tensor frac() const;        const Tensor& frac_() const;
  Tensor logical_not() const; const Tensor& logical_not_() const;
  Tensor bitwise_not() const; const Tensor& bitwise_not_() const;
  Tensor relu() const;        const Tensor& relu_() const;
  // clang-format on
  Tensor round(const RoundOptions& options = {}) const;
  const Tensor& round_(const RoundOptions& options = {}) const;
  Tensor logit(const LogitOptions& options = {}) const;
  const Tensor& logit_(const LogitOptions& options = {}) const;
  Tensor nan_to_num(const NanToNumOptions& options = {}) const;
  const Tensor& nan_to_num_(const NanToNumOptions& options = {}) const;
  /// The n-th derivative of digamma.
  Tensor polygamma(int64_t n) const;
  const Tensor& polygamma_(int64_t n) const;
  Tensor isnan() const;
  Tensor isinf() const;
  Tensor isfinite() const;
  /// Whether each element is +inf, is -inf, or has its sign bit set, as -0 has.
  Tensor isposinf() const;
  Tensor isneginf() const;
  Tensor signbit() const;
  /// Converts angles between degrees and radians.
  Tensor deg2rad() const;
  const Tensor& deg2rad_() const;
  Tensor rad2deg() const;
  const Tensor& rad2deg_() const;
  /// sin(pi x) / (pi x), which is 1 at 0.
  Tensor sinc() const;
  const Tensor& sinc_() const;
  /// The modified Bessel function of the first kind and order 0.
  Tensor i0() const;
  const Tensor& i0_() const;
  /// The logarithm of the multivariate gamma function of dimension `p`.
  Tensor mvlgamma(int64_t p) const;
  const Tensor& mvlgamma_(int64_t p) const;
  Tensor angle() const;
  /// A copy for complex numbers, and otherwise the tensor itself.
  Tensor conj() const;
  /// These two are views.
  Tensor real() const;
  Tensor imag() const;

  // ---- Pointwise, several operands

  Tensor add(const Operand& other, const AlphaOptions& options = {}) const;
  const Tensor& add_(const Operand& other, const AlphaOptions& options = {}) const;
  Tensor sub(const Operand& other, const AlphaOptions& options = {}) const;
  const Tensor& sub_(const Operand& other, const AlphaOptions& options = {}) const;
  Tensor div(const Operand& other, const DivOptions& options = {}) const;
  const Tensor& div_(const Operand& other, const DivOptions& options = {}) const;
  // clang-format off
  Tensor mul(const Operand&) const;          const Tensor& mul_(const Operand&) const;
  Tensor floor_divide(const Operand&) const; const Tensor& floor_divide_(const Operand&) const;
  Tensor remainder(const Operand&) const;    const Tensor& remainder_(const Operand&) const;
  Tensor fmod(const Operand&) const;         const Tensor& fmod_(const Operand&) const;
  Tensor pow(const Operand&) const;          const Tensor& pow_(const Operand&) const;
  Tensor atan2(const Operand&) const;        const Tensor& atan2_(const Operand&) const;
  Tensor hypot(const Operand&) const;        const Tensor& hypot_(const Operand&) const;
  Tensor xlogy(const Operand&) const;        const Tensor& xlogy_(const Operand&) const;
  Tensor eq(const Operand&) const;           const Tensor& eq_(const Operand&) const;
  Tensor ne(const Operand&) const;           const Tensor& ne_(const Operand&) const;
  Tensor lt(const Operand&) const;           const Tensor& lt_(const Operand&) const;
  Tensor le(const Operand&) const;           const Tensor& le_(const Operand&) const;
  Tensor gt(const Operand&) const;           const Tensor& gt_(const Operand&) const;
  Tensor ge(const Operand&) const;           const Tensor& ge_(const Operand&) const;
  Tensor logical_and(const Operand&) const;  const Tensor& logical_and_(const Operand&) const;
  Tensor logical_or(const Operand&) const;   const Tensor& logical_or_(const Operand&) const;
  Tensor logical_xor(const Operand&) const;  const Tensor& logical_xor_(const Operand&) const;
  Tensor bitwise_and(const Operand&) const;  const Tensor& bitwise_and_(const Operand&) const;
  Tensor bitwise_or(const Operand&) const;   const Tensor& bitwise_or_(const Operand&) const;
  Tensor bitwise_xor(const Operand&) const;  const Tensor& bitwise_xor_(const Operand&) const;
  Tensor clamp_min(const Operand&) const;    const Tensor& clamp_min_(const Operand&) const;
  Tensor clamp_max(const Operand&) const;    const Tensor& clamp_max_(const Operand&) const;
  // clang-format on
  Tensor maximum(const Operand& other) const;
  Tensor minimum(const Operand& other) const;
  /// Like maximum and minimum, but a NaN loses to a number.
  Tensor fmax(const Operand& other) const;
  Tensor fmin(const Operand& other) const;
  /// These magnitudes with the signs of `other`.
  Tensor copysign(const Operand& other) const;
  const Tensor& copysign_(const Operand& other) const;
  /// 0 below zero, 1 above it, and `values` at it.
  Tensor heaviside(const Tensor& values) const;
  const Tensor& heaviside_(const Tensor& values) const;
  /// The next number of the dtype in the direction of `other`.
  Tensor nextafter(const Tensor& other) const;
  const Tensor& nextafter_(const Tensor& other) const;
  /// Shifts integers by `other` bits. A shift to the right keeps the sign.
  Tensor bitwise_left_shift(const Operand& other) const;
  const Tensor& bitwise_left_shift_(const Operand& other) const;
  Tensor bitwise_right_shift(const Operand& other) const;
  const Tensor& bitwise_right_shift_(const Operand& other) const;
  Tensor logaddexp(const Operand& other) const;
  Tensor clamp(const Bound& min, const Bound& max) const;
  const Tensor& clamp_(const Bound& min, const Bound& max) const;
  Tensor clamp(const ClampOptions& options) const;
  const Tensor& clamp_(const ClampOptions& options) const;
  Tensor lerp(const Tensor& end, const Operand& weight) const;
  const Tensor& lerp_(const Tensor& end, const Operand& weight) const;
  Tensor addcmul(const Tensor& tensor1, const Tensor& tensor2,
                 const ValueOptions& options = {}) const;
  const Tensor& addcmul_(const Tensor& tensor1, const Tensor& tensor2,
                         const ValueOptions& options = {}) const;
  Tensor addcdiv(const Tensor& tensor1, const Tensor& tensor2,
                 const ValueOptions& options = {}) const;
  const Tensor& addcdiv_(const Tensor& tensor1, const Tensor& tensor2,
                         const ValueOptions& options = {}) const;
  Tensor where(const Tensor& condition, const Operand& other) const;
  Tensor isclose(const Tensor& other, const CloseOptions& options = {}) const;
  bool allclose(const Tensor& other, const CloseOptions& options = {}) const;
  bool equal(const Tensor& other) const;

  // ---- Reductions and scans. No dims means all of them.

  Tensor sum(const Dims& dims = {}, const ReduceOptions& options = {}) const;
  Tensor sum_to_size(const Shape& shape) const;
  Tensor mean(const Dims& dims = {}, const ReduceOptions& options = {}) const;
  Tensor prod(const Dims& dims = {}, const ReduceOptions& options = {}) const;
  Tensor max() const;
  Tensor min() const;
  ValuesAndIndices max(int64_t dim, const KeepdimOptions& options = {}) const;
  ValuesAndIndices min(int64_t dim, const KeepdimOptions& options = {}) const;
  Tensor max(const Tensor& other) const;
  Tensor min(const Tensor& other) const;
  Tensor amax(const Dims& dims = {}, const KeepdimOptions& options = {}) const;
  Tensor amin(const Dims& dims = {}, const KeepdimOptions& options = {}) const;
  Tensor argmax(std::optional<int64_t> dim = {}, const KeepdimOptions& options = {}) const;
  Tensor argmin(std::optional<int64_t> dim = {}, const KeepdimOptions& options = {}) const;
  Tensor var(const Dims& dims = {}, const VarianceOptions& options = {}) const;
  Tensor std(const Dims& dims = {}, const VarianceOptions& options = {}) const;
  Tensor norm(double p = 2, const Dims& dims = {}, const ReduceOptions& options = {}) const;
  /// `p` is "fro" or "nuc".
  Tensor norm(std::string_view p, const Dims& dims = {}, const ReduceOptions& options = {}) const;
  Tensor logsumexp(const Dims& dims, const KeepdimOptions& options = {}) const;
  Tensor all() const;
  Tensor any() const;
  /// As in PyTorch, for these two an empty list reduces nothing.
  Tensor all(const Dims& dims, const KeepdimOptions& options = {}) const;
  Tensor any(const Dims& dims, const KeepdimOptions& options = {}) const;
  Tensor count_nonzero(const Dims& dims = {}) const;
  Tensor median() const;
  ValuesAndIndices median(int64_t dim, const KeepdimOptions& options = {}) const;
  Tensor cumsum(int64_t dim, const DTypeOptions& options = {}) const;
  const Tensor& cumsum_(int64_t dim, const DTypeOptions& options = {}) const;
  Tensor cumprod(int64_t dim, const DTypeOptions& options = {}) const;
  const Tensor& cumprod_(int64_t dim, const DTypeOptions& options = {}) const;
  Tensor softmax(int64_t dim, const DTypeOptions& options = {}) const;
  Tensor log_softmax(int64_t dim, const DTypeOptions& options = {}) const;
  /// The sum and the mean of the elements that are not NaN.
  Tensor nansum(const Dims& dims = {}, const ReduceOptions& options = {}) const;
  Tensor nanmean(const Dims& dims = {}, const ReduceOptions& options = {}) const;
  /// Both amin and amax.
  MinAndMax aminmax(std::optional<int64_t> dim = {}, const KeepdimOptions& options = {}) const;
  /// The largest or smallest element so far, and where it stands.
  ValuesAndIndices cummax(int64_t dim) const;
  ValuesAndIndices cummin(int64_t dim) const;
  /// log(cumsum(exp(x))), without overflow.
  Tensor logcumsumexp(int64_t dim) const;
  /// The differences of neighbours, taken `n` times, after joining the two ends that are given.
  Tensor diff(int64_t n = 1, int64_t dim = -1, const Tensor& prepend = {},
              const Tensor& append = {}) const;
  /// The p-norm of the difference from `other`.
  Tensor dist(const Tensor& other, double p = 2) const;

  // ---- Order

  ValuesAndIndices sort(int64_t dim = -1, const SortOptions& options = {}) const;
  Tensor argsort(int64_t dim = -1, const SortOptions& options = {}) const;
  ValuesAndIndices topk(int64_t k, int64_t dim = -1, const TopkOptions& options = {}) const;
  Unique unique(const UniqueOptions& options = {}) const;
  Tensor bincount(const Tensor& weights = {}, const BincountOptions& options = {}) const;
  /// Keeps one of each run of equal neighbours.
  Unique unique_consecutive(const UniqueConsecutiveOptions& options = {}) const;
  /// The k-th smallest element, counting from 1.
  ValuesAndIndices kthvalue(int64_t k, int64_t dim = -1, const KeepdimOptions& options = {}) const;
  /// The value below which a share `q` of the elements lie. A vector of shares adds a first dim.
  Tensor quantile(const Operand& q, std::optional<int64_t> dim = {},
                  const QuantileOptions& options = {}) const;
  /// The counts in equal bins from `min` to `max`, or over the elements' range if those are equal.
  Tensor histc(int64_t bins = 100, double min = 0, double max = 0) const;

  // ---- Products

  Tensor matmul(const Tensor& other) const;
  Tensor mm(const Tensor& other) const;
  Tensor bmm(const Tensor& other) const;
  Tensor mv(const Tensor& other) const;
  Tensor dot(const Tensor& other) const;
  Tensor outer(const Tensor& other) const;
  Tensor kron(const Tensor& other) const;
  Tensor addmm(const Tensor& mat1, const Tensor& mat2, const BetaAlphaOptions& options = {}) const;
  const Tensor& addmm_(const Tensor& mat1, const Tensor& mat2,
                       const BetaAlphaOptions& options = {}) const;
  Tensor baddbmm(const Tensor& batch1, const Tensor& batch2,
                 const BetaAlphaOptions& options = {}) const;
  const Tensor& baddbmm_(const Tensor& batch1, const Tensor& batch2,
                         const BetaAlphaOptions& options = {}) const;
  Tensor trace() const;
  Tensor cross(const Tensor& other, std::optional<int64_t> dim = {}) const;
  /// The dot products along the last dims of the two.
  Tensor inner(const Tensor& other) const;
  /// The dot product with this vector conjugated.
  Tensor vdot(const Tensor& other) const;
  /// beta * this + alpha * mat.mv(vec).
  Tensor addmv(const Tensor& mat, const Tensor& vec, const BetaAlphaOptions& options = {}) const;
  const Tensor& addmv_(const Tensor& mat, const Tensor& vec,
                       const BetaAlphaOptions& options = {}) const;

  /// For retape's own layers; not a stable interface.
  detail::TensorImpl& impl() const {
    RETAPE_CHECK(impl_, ValueError, "the tensor is undefined; test it with defined()");
    return *impl_;
  }

 private:
  int64_t position_of(const char* op, int64_t dim) const {
    const int64_t rank = this->dim();
    if (dim < -rank || dim >= rank) fail_for_dim(op, dim);
    return dim < 0 ? dim + rank : dim;
  }
  [[noreturn, gnu::cold]] void fail_for_dim(const char* op, int64_t dim) const;

  /// The result of an indexing expression. A constructor, so that `indices` learns its address.
  Tensor(const Tensor& source, const detail::IndexList& indices, bool source_is_temporary);

  detail::Ref<detail::TensorImpl> impl_;
};

struct BackwardOptions {
  std::optional<bool> retain_graph = {};  ///< as create_graph if not given
  bool create_graph = false;
  std::vector<Tensor> inputs = {};  ///< if any, the only tensors whose grad() is added to
};

struct ValuesAndIndices {
  Tensor values;
  Tensor indices;
};

/// The result of aminmax.
struct MinAndMax {
  Tensor min;
  Tensor max;
};

/// The last two are undefined unless the options ask for them.
struct Unique {
  Tensor values;
  Tensor inverse_indices;
  Tensor counts;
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

/// One end of a clamp: a tensor, a plain number, or `{}` for none.
class Bound {
 public:
  Bound() = default;
  Bound(Tensor tensor) : tensor_(std::move(tensor)) {}
  Bound(const Scalar& number) : tensor_(*Operand(number)) {}
  template <detail::Number T>
  Bound(T number) : Bound(Scalar(number)) {}

  const Tensor& operator*() const { return tensor_; }

 private:
  Tensor tensor_;
};

struct ClampOptions {
  Bound min = {};
  Bound max = {};
};

namespace detail {
/// The name that a tensor's grad_fn prints under, or "" for a leaf.
RETAPE_API std::string grad_fn_label(const Tensor& tensor);
}  // namespace detail

}  // namespace retape
