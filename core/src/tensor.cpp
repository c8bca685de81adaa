#include "retape/core/tensor.h"

#include "retape/core/kernel_recorder.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"

namespace retape {
namespace {

int64_t existing_dim(std::string_view op, const Tensor& tensor, int64_t dim) {
  RETAPE_CHECK(tensor.dim() > 0, IndexError, "{}: a 0-d tensor has no dim {}", op, dim);
  return detail::wrap_dim(op, dim, tensor.dim());
}

}  // namespace

void detail::TensorImpl::destroy() noexcept {
  if (history.owns_node) history.node->disown();
  delete this;
}

int64_t Tensor::size(int64_t dim) const { return shape()[existing_dim("size", *this, dim)]; }

int64_t Tensor::stride(int64_t dim) const { return stride()[existing_dim("stride", *this, dim)]; }

bool Tensor::is_contiguous(MemoryFormat format) const {
  if (format != MemoryFormat::channels_last) return is_contiguous();
  return dim() == 4 &&
         detail::same_strides(shape(), stride(), detail::channels_last_strides(shape()));
}

std::string Tensor::type() const {
  constexpr const char* names[dtype_count] = {"Bool",  "Byte",   "Char",         "Short",
                                              "Int",   "Long",   "Half",         "BFloat16",
                                              "Float", "Double", "ComplexFloat", "ComplexDouble"};
  const std::string place = device().is_cpu() ? "" : to_string(device().type()) + ".";
  return fmt::format("retape.{}{}Tensor", place, names[static_cast<int>(dtype())]);
}

Scalar Tensor::item() const {
  RETAPE_CHECK(numel() == 1, ShapeError,
               "item: expected one element, got shape {}; reduce it, or use to_vector", shape());
  return Scalar::load(dtype(), detail::read_on_host(*this).data_ptr());
}

Operand::Operand(const Scalar& number) : number_(detail::make_empty({}, number.dtype(), {})) {
  number.store(number.dtype(), number_.data_ptr());
  number_.impl().is_number = true;
  if (detail::is_recording_kernels()) detail::record_host_write(*number_.impl().storage);
}

}  // namespace retape
