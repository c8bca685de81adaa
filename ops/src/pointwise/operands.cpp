#include "pointwise/operands.h"

#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "retape/core/promotion.h"

namespace retape::detail {
namespace {

Shape common_shape(const char* op, Inputs operands) {
  Shape shape = operands[0].shape();
  for (const Tensor& operand : operands.after(1)) {
    if (operand.dim() > 0) shape = broadcast_shapes(op, shape, operand.shape());
  }
  return shape;
}

}  // namespace

DType promoted_dtype(Inputs operands) {
  const DType first = operands[0].dtype();
  for (const Tensor& operand : operands) {
    if (operand.dtype() != first || operand.impl().is_number) return result_type(operands);
  }
  return first;
}

Device common_device(const char* op, Inputs operands) {
  const Tensor* placed = nullptr;
  for (const Tensor& operand : operands) {
    if (operand.dim() == 0 && operand.device().is_cpu()) continue;
    if (!placed) placed = &operand;
    RETAPE_CHECK(operand.device() == placed->device(), DeviceError,
                 "{}: the operands are on {} and {}; move one of them with to()", op,
                 placed->device(), operand.device());
  }
  return placed ? placed->device() : Device();
}

Tensor allocate_result(const char* op, Inputs operands, DType dtype) {
  const Device device = common_device(op, operands);
  const Tensor& model = operands[operands[0].dim() > 0 ? 0 : operands.size() - 1];
  bool all_alike = model.is_contiguous() && model.device() == device;
  for (const Tensor& operand : operands) {
    all_alike = all_alike && (operand.dim() == 0 ||
                              (operand.is_contiguous() && operand.shape() == model.shape()));
  }
  if (all_alike) [[likely]] {
    return make_like(model, dtype);
  }
  const Shape shape = common_shape(op, operands);
  checked_numel(op, shape);
  return make_strided(shape, strides_like(shape, operands), dtype, device);
}

void launch_pointwise(kernels::PointwisePart part, DType dtype, const Tensor& result,
                      Inputs operands) {
  if (result.numel() == 0) return;
  const Tensor* tensors[kernels::Plan::max_operands];
  size_t count = 0;
  tensors[count++] = &result;
  for (const Tensor& operand : operands) tensors[count++] = &operand;
  kernels::map.on(result)(part, dtype,
                          kernels::Plan(result.shape(), Inputs(std::span(tensors, count))));
}

}  // namespace retape::detail
