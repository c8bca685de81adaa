// Ops that pick elements by a mask.

#include <algorithm>

#include "composition.h"
#include "families.h"
#include "indexing/selection.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "retape/kernels/indexing.h"
#include "retape/ops/check_values.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

void check_mask(const char* op, const Tensor& mask) {
  RETAPE_CHECK(mask.dtype() == bool_, DTypeError, "{}: the mask must be bool, got {}", op,
               mask.dtype());
}

struct MaskedFill {
  static constexpr const char* name = "masked_fill";
  static constexpr bool linear = true;
  static constexpr Batching batching = Batching::elementwise;
  static constexpr unsigned index_inputs = 0b10;

  static Tensor forward(const Tensor& x, const Tensor& mask, const Tensor& value) {
    check_mask(name, mask);
    detail::checked_numel(name, detail::broadcast_shapes(name, x.shape(), mask.shape()));
    return where(mask, value, x).contiguous();
  }
  static void update(const Tensor& x, const Tensor& mask, const Tensor& value) {
    check_mask("masked_fill_", mask);
    RETAPE_CHECK(detail::broadcasts_to(mask.shape(), x.shape()), ShapeError,
                 "masked_fill_: a mask of shape {} does not broadcast to the tensor's shape {}",
                 mask.shape(), x.shape());
    x.copy_(where(mask, value, x));
  }
  static void save(Saver& saver) { saver.input(1); }
  static TensorList backward(const Context& c) {
    const Tensor& mask = c.input(1);
    return {c.wants(0) ? where(mask, 0, c.grad()) : Tensor(), Tensor(),
            c.wants(2) ? where(mask, c.grad(), 0) : Tensor()};
  }
};

struct Nonzero {
  static constexpr const char* name = "nonzero";
  static constexpr bool no_derivative = true;
  static constexpr Batching batching = Batching::impossible;

  static Tensor forward(const Tensor& x) {
    if (x.numel() == 0) return x.new_empty({0, x.dim()}, {.dtype = int64});
    const Tensor mask = x.to(bool_).contiguous();
    const int64_t count = kernels::count_true.on(x)(mask);
    // By columns, as in PyTorch.
    Tensor result =
        detail::make_strided({count, x.dim()}, {1, std::max<int64_t>(count, 1)}, int64, x.device());
    if (result.numel() > 0) kernels::nonzero.on(x)(result, mask);
    return result;
  }
};

}  // namespace

Tensor Tensor::masked_fill(const Tensor& mask, const Operand& value) const {
  return call(MaskedFill(), *this, mask, detail::as_element_of("masked_fill", *this, *value));
}

const Tensor& Tensor::masked_fill_(const Tensor& mask, const Operand& value) const {
  return call_in_place(MaskedFill(), *this, mask,
                       detail::as_element_of("masked_fill_", *this, *value));
}

Tensor Tensor::masked_select(const Tensor& mask) const {
  const auto body = [=](const Tensor& x, const Tensor& flags) -> Tensor {
    check_mask("masked_select", flags);
    RETAPE_CHECK(flags.device() == x.device(), DeviceError,
                 "masked_select: the tensor is on {}, but the mask is on {}", x.device(),
                 flags.device());
    const Shape common = detail::broadcast_shapes("masked_select", x.shape(), flags.shape());
    return (common == x.shape() ? x : x.expand(common)).index({flags.expand(common)});
  };
  return detail::composed<"masked_select">(body, *this, mask);
}

Tensor Tensor::masked_scatter(const Tensor& mask, const Tensor& source) const {
  const auto body = [](const Tensor& x, const Tensor& flags, const Tensor& values) -> Tensor {
    constexpr const char* op = "masked_scatter";
    check_mask(op, flags);
    RETAPE_CHECK(values.dtype() == x.dtype(), DTypeError,
                 "{}: the tensor is {}, but the source is {}; convert it with to()", op, x.dtype(),
                 values.dtype());
    const Shape shape = detail::broadcast_shapes(op, x.shape(), flags.shape());
    const Tensor counts = flags.expand(shape).flatten().cumsum(0);
    detail::check_values(counts.slice(0, -1) <= values.numel(),
                         "masked_scatter: the source has fewer elements than the mask selects");
    // With one element in front, the counts are positions, even those that are still zero.
    const Tensor padded = cat({values.new_zeros(1), values.flatten()});
    return retape::where(flags, padded.index_select(0, counts).view(shape), x).contiguous();
  };
  return detail::composed<"masked_scatter">(body, *this, mask, source);
}

const Tensor& Tensor::masked_scatter_(const Tensor& mask, const Tensor& source) const {
  RETAPE_CHECK(detail::broadcasts_to(mask.shape(), shape()), ShapeError,
               "masked_scatter_: a mask of shape {} does not broadcast to the tensor's shape {}",
               mask.shape(), shape());
  return copy_(masked_scatter(mask, source));
}

Tensor Tensor::nonzero() const { return call(Nonzero(), *this); }

std::vector<Tensor> where(const Tensor& condition) {
  return (condition.dim() > 0 ? condition : condition.view(1)).nonzero().unbind(1);
}

void detail::register_mask_ops() {
  OpFamily("indexing")
      .add<MaskedFill, Nonzero>()
      .add_composites({"masked_select", "masked_scatter"});
}

}  // namespace retape
