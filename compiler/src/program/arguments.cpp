#include "program/arguments.h"

#include "retape/core/make.h"

namespace retape::compiler {

Layout layout_of(const Tensor& tensor) {
  Layout layout{tensor.dtype(), tensor.shape(), tensor.stride()};
  for (int64_t& stride : layout.strides) stride *= tensor.element_size();
  return layout;
}

Tensor tensor_over(Ref<Storage> storage, const Layout& layout, int64_t offset) {
  // Every element size is a power of two.
  const int shift = std::countr_zero(static_cast<uint64_t>(element_size(layout.dtype)));
  Strides strides = layout.strides;
  for (int64_t& stride : strides) stride >>= shift;
  return detail::make_over(std::move(storage), layout.dtype, layout.shape, strides,
                           offset >> shift);
}

Ref<Storage> stand_in_for(const Program& program, const Operand& operand) {
  const Buffer& buffer = program.buffer_of(operand);
  return Storage::borrow(nullptr, buffer.bytes, buffer.device, false, nullptr, nullptr);
}

void Encoder::operator()(double value) {
  step_.attributes.push_back({std::bit_cast<int64_t>(value), Attribute::Kind::real});
}

void Encoder::operator()(const char* literal) {
  step_.attributes.push_back({std::bit_cast<int64_t>(literal), Attribute::Kind::literal});
}

void Encoder::operator()(const Scalar& number) {
  integer(number.dtype());
  is_inexact(number.dtype()) ? (*this)(number.to<double>()) : integer(number.to<int64_t>());
}

void Decoder::operator()(Scalar& number) {
  const bool is_real = is_inexact(static_cast<DType>(next()));
  number = is_real ? Scalar(std::bit_cast<double>(next())) : Scalar(next());
}

void Encoder::add(Storage& storage, const std::byte* data, const Layout& layout) {
  // A transfer belongs to the device that is not the host.
  if (step_.device.is_cpu()) step_.device = storage.device();
  step_.operands.push_back(locator_.locate(storage, data, layout));
}

void Encoder::operator()(const Tensor& tensor) {
  integer(tensor.defined());
  if (tensor.defined()) add(*tensor.impl().storage, tensor.impl().data(), layout_of(tensor));
}

void Decoder::operator()(Tensor& tensor) {
  if (next() != 0) tensor = tensor_over(*storage_++, program_.layout_of(*operand_++));
}

// `is_alike` is left out, since whether an op knows it depends on where its inputs start.
void Encoder::operator()(const kernels::Plan& plan) {
  integer(plan.count);
  Layout layout{{}, Shape::filled(plan.rank, 0), Shape::filled(plan.rank, 0)};
  std::reverse_copy(plan.sizes, plan.sizes + plan.rank, layout.shape.begin());
  for (int i = 0; i < plan.count; ++i) {
    layout.dtype = plan.operands[i].dtype;
    for (int d = 0; d < plan.rank; ++d) layout.strides[plan.rank - 1 - d] = plan.strides[d][i];
    add(*plan.operands[i].storage, plan.operands[i].data, layout);
  }
}

void Decoder::operator()(kernels::Plan& plan) {
  integer(plan.count);
  const Layout& walk = program_.layout_of(*operand_);
  plan.device = (*storage_)->device();
  plan.rank = static_cast<int>(walk.shape.size());
  plan.numel = walk.numel();
  std::ranges::reverse_copy(walk.shape, plan.sizes);
  for (int i = 0; i < plan.count; ++i) {
    const Layout& layout = program_.layout_of(*operand_++);
    Storage& storage = **storage_++;
    plan.operands[i] = {storage.data(), &storage, layout.dtype, storage.device().is_cpu()};
    for (int d = 0; d < plan.rank; ++d) plan.strides[d][i] = layout.strides[plan.rank - 1 - d];
  }
}

}  // namespace retape::compiler
