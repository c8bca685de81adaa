#include "retape/core/tensor.h"

#include "retape/core/kernel_recorder.h"
#include "retape/core/layout.h"

namespace retape {

[[gnu::flatten]] void detail::TensorImpl::destroy() noexcept {
  if (history.owns_node) [[unlikely]] {
    history.node->disown();
  }
  delete this;
}

void Tensor::fail_for_dim(const char* op, int64_t dim) const {
  const int64_t rank = this->dim();
  RETAPE_CHECK(rank > 0, IndexError, "{}: a 0-d tensor has no dim {}", op, dim);
  detail::fail<IndexError>("{}: dim {} is out of range: expected {} to {}", op, dim, -rank,
                           rank - 1);
}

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
  return Scalar::load(dtype(), detail::read_on_host(*this).impl().data());
}

[[gnu::flatten]] Operand::Operand(const Scalar& number)
    : number_(detail::Ref<detail::TensorImpl>::adopt(new detail::TensorImpl)) {
  detail::TensorImpl& impl = number_.impl();
  impl.dtype = number.dtype();
  impl.is_number = true;
  impl.storage = detail::Storage::allocate(element_size(number.dtype()), {});
  number.store(number.dtype(), impl.storage->data());
  if (detail::is_recording_kernels()) detail::record_host_write(*impl.storage);
}

}  // namespace retape
