#pragma once

#include "retape/autograd/saved.h"
#include "retape/kernels/pointwise.h"

namespace retape::detail {

/// The usual pointwise call: every operand is a real number, or is contiguous with the shape, the
/// floating-point dtype and the device of one model. There is then nothing to promote, lay out or
/// sort, which is most of a small op's work.
class OneRun {
 public:
  static bool can_model(const TensorImpl& tensor) {
    return is_floating_point(tensor.dtype) && tensor.contiguous && !tensor.is_number &&
           tensor.numel > 0;
  }

  /// The model is not an operand until it is added.
  explicit OneRun(const TensorImpl& model)
      : model_(model), dtype_(model.dtype), size_(element_size(dtype_)), plan_(model) {}

  /// Each of these returns false if an operand does not suit, and the run is then of no use.
  bool add(const TensorImpl& operand) {
    if (&operand != &model_) {
      if (operand.is_number) return add_number(*operand.storage, operand.dtype);
      if (operand.dtype != dtype_ || operand.device != plan_.device || !operand.contiguous ||
          operand.shape != model_.shape) {
        return false;
      }
    }
    set(plan_.count++, *operand.storage, operand.offset);
    return true;
  }

  bool add(Inputs operands) {
    for (const Tensor& operand : operands) {
      if (!add(operand.impl())) return false;
    }
    return true;
  }

  /// This spares making a handle for a tensor that was saved without one.
  bool add(const Saved& saved) {
    Storage* storage = saved.whole_storage();
    if (!storage) return false;
    if (saved.is_number()) return add_number(*storage, saved.dtype());
    if (saved.dtype() != dtype_ || storage->device() != plan_.device ||
        saved.shape() != PackedShape(model_.shape)) {
      return false;
    }
    set(plan_.count++, *storage, 0);
    return true;
  }

  /// `result` must be like the model.
  void launch(kernels::PointwisePart part, const Tensor& result) {
    const TensorImpl& impl = result.impl();
    set(0, *impl.storage, impl.offset);
    kernels::map.on(result)(part, dtype_, plan_);
  }

 private:
  void set(int index, Storage& storage, int64_t offset) {
    plan_.operands[index] = {storage.data() + offset * size_, &storage, dtype_,
                             plan_.device.is_cpu()};
    plan_.strides[0][index] = size_;
  }

  bool add_number(Storage& storage, DType dtype) {
    const int index = plan_.count++;
    plan_.operands[index] = {storage.data(), &storage, dtype, true};
    plan_.strides[0][index] = plan_.numel == 1 ? element_size(dtype) : 0;
    plan_.is_alike = plan_.is_alike && dtype == dtype_ && plan_.numel == 1;
    return !is_complex(dtype);
  }

  const TensorImpl& model_;
  DType dtype_;
  int64_t size_;
  kernels::Plan plan_;
};

}  // namespace retape::detail
