// Ops that copy elements: between layouts, dtypes and devices.

#include "families.h"
#include "overlap.h"
#include "retape/core/backend.h"
#include "retape/core/make.h"
#include "retape/kernels/pointwise.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

void copy_elements(const Tensor& target, const Tensor& source, bool non_blocking = false);

/// Moves the bytes of one gapless tensor to another, on another device.
void transfer(const Tensor& to, const Tensor& from, bool non_blocking) {
  kernels::Backend& backend = kernels::backend((to.device().is_cpu() ? from : to).device().type());
  const auto send = [&] {
    (backend.*(non_blocking ? &kernels::Backend::start_copy : &kernels::Backend::copy))(
        to.impl().data(), to.device(), from.impl().data(), from.device(),
        from.numel() * from.element_size());
  };
  if (!detail::is_recording_kernels()) return send();
  const kernels::Use uses[] = {{to.impl().storage.get(), kernels::Access::write},
                               {from.impl().storage.get(), kernels::Access::read}};
  const void* const arguments[] = {&to, &from};
  detail::record_kernel({"transfer", uses, false, nullptr, arguments}, send);
}

// Backends move only plain bytes, so layout and dtype are settled on one side or the other.
void copy_across_devices(const Tensor& target, const Tensor& source, bool non_blocking) {
  const DeviceType to = target.device().type();
  const DeviceType from = source.device().type();
  if (to != from && to != DeviceType::cpu && from != DeviceType::cpu) {
    copy_elements(target, source.cpu());
    return;
  }
  const bool direct = target.shape() == source.shape() && detail::is_dense(target) &&
                      detail::same_strides(target.shape(), target.stride(), source.stride());
  const Tensor sent = direct ? source.to(target.dtype()) : source.to(target.dtype()).contiguous();
  const Tensor received =
      direct ? target : detail::make_empty(sent.shape(), sent.dtype(), target.device());
  transfer(received, sent, non_blocking && direct);
  if (!direct) copy_elements(target, received);
}

void copy_elements(const Tensor& target, const Tensor& source, bool non_blocking) {
  if (target.numel() == 0) return;
  if (source.device() == target.device() || source.impl().is_number) {
    kernels::copy.on(target)(kernels::Plan(target.shape(), InputList(target, source)));
  } else {
    copy_across_devices(target, source, non_blocking);
  }
}

struct Clone {
  static constexpr const char* name = "clone";
  static constexpr bool linear = true;
  MemoryFormat format;

  Tensor forward(const Tensor& x) const {
    Tensor result =
        detail::make_strided(x.shape(), detail::strides_for(x, format), x.dtype(), x.device());
    copy_elements(result, x);
    return result;
  }
  static TensorList backward(const Context& c) { return c.grad(); }
  TensorList batch(const BatchContext& b) const {
    if (format != MemoryFormat::channels_last) return call(*this, b.input(0));
    if (b.sample(0).dim() != 4) return {};
    return b.input(0).movedim(2, -1).clone(MemoryFormat::contiguous).movedim(-1, 2);
  }
};

struct To {
  static constexpr const char* name = "to";
  static constexpr bool linear = true;
  static constexpr Batching batching = Batching::elementwise;
  Device device;
  DType dtype;
  bool non_blocking;

  Tensor forward(const Tensor& x) const {
    const Strides strides = detail::strides_for(x, MemoryFormat::preserve);
    Tensor result = detail::make_strided(x.shape(), strides, dtype, device);
    copy_elements(result, x, non_blocking);
    return result;
  }
  static TensorList backward(const Context& c) { return c.grad().to(c.device(0)); }
};

struct Copy {
  static constexpr const char* name = "copy";
  static constexpr bool mixes_devices = true;
  static constexpr bool linear = true;
  static constexpr Batching batching = Batching::elementwise;
  bool non_blocking = false;

  void update(const Tensor& target, const Tensor& source) const {
    RETAPE_CHECK(detail::broadcasts_to(source.shape(), target.shape()), ShapeError,
                 "copy_: a source of shape {} does not broadcast to the tensor's shape {}",
                 source.shape(), target.shape());
    if (detail::must_copy_before_write(name, target, source)) {
      copy_elements(target, source.clone());
    } else {
      copy_elements(target, source, non_blocking);
    }
  }
  static TensorList backward(const Context& c) {
    const Tensor& grad = c.grad();
    // A broadcast source's gradient is summed afterwards, so it is widened first.
    return {c.wants(0) ? zeros_like(grad) : Tensor(),
            c.wants(1) ? grad.to(c.device(1), promote_types(grad.dtype(), c.dtype(1))) : Tensor()};
  }
};

struct Fill : Copy {
  static constexpr const char* name = "fill";

  static void update(const Tensor& target, const Tensor& value) {
    RETAPE_CHECK(value.dim() == 0, ShapeError,
                 "fill_: expected a number or a 0-d tensor, got shape {}; use copy_",
                 value.shape());
    if (value.impl().is_number) value.item().check_fits("fill_", target.dtype());
    copy_elements(target, detail::spans_overlap(target, value) ? value.clone() : value);
  }
  static TensorList batch(const BatchContext& b) {
    if (b.sample(1).dim() > 0) return {};
    const Tensor& target = b.input(0);
    return b.is_batched(1) ? target.copy_(b.aligned(1, target.dim() - 1))
                           : target.fill_(b.input(1));
  }
};

struct Zero : Fill {
  static constexpr const char* name = "zero";
};

// Filling is the only write that is well defined for a tensor that overlaps itself. Each memory
// location is written once, so that the value's gradient counts it once.
void fill_shared_cells(Tensor x, const Tensor& value) {
  for (int64_t d = 0; d < x.dim(); ++d) {
    if (x.stride(d) == 0) x = x.slice(d, 0, 1);
  }
  if (!detail::overlaps_itself(x.shape(), x.stride())) {
    x.fill_(value);
    return;
  }
  const int64_t span = detail::extent(x.shape(), x.stride());
  const Tensor cells = arange(span, {.device = x.device()}).as_strided(x.shape(), x.stride());
  const Tensor shown = x.new_zeros(span, {.dtype = bool_}).index_put_({cells}, true);
  x.as_strided(span, 1).masked_fill_(shown, value);
}

template <class Op>
void fill_with(const Tensor& x, const Operand& value) {
  if (x.is_contiguous() || !detail::overlaps_itself(x.shape(), x.stride())) {
    call_in_place(Op(), x, *value);
  } else {
    fill_shared_cells(x, *value);
  }
}

}  // namespace

Tensor Tensor::clone(MemoryFormat format) const { return call(Clone{format}, *this); }

Tensor Tensor::contiguous(MemoryFormat format) const {
  RETAPE_CHECK(format != MemoryFormat::preserve, ValueError,
               "contiguous: preserve names no layout; use clone");
  return is_contiguous(format) ? *this : clone(format);
}

Tensor Tensor::to(Device device, DType dtype, const CopyOptions& options) const {
  return device == this->device() && dtype == this->dtype()
             ? *this
             : call(To{device, dtype, options.non_blocking}, *this);
}

Tensor Tensor::to(DType dtype) const { return to(device(), dtype); }

Tensor Tensor::to(Device device, const CopyOptions& options) const {
  return to(device, dtype(), options);
}

const Tensor& Tensor::copy_(const Tensor& source, const CopyOptions& options) const {
  return call_in_place(Copy{options.non_blocking}, *this, source);
}

const Tensor& Tensor::fill_(const Operand& value) const {
  fill_with<Fill>(*this, value);
  return *this;
}

const Tensor& Tensor::zero_() const {
  fill_with<Zero>(*this, 0);
  return *this;
}

void detail::register_copy_ops() {
  OpFamily("copy").add<Clone, To, Copy, Fill, Zero>().add_composites({"contiguous"});
}

}  // namespace retape
