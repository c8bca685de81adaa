#include "forward_data.h"

#include <memory>
#include <utility>

namespace retape::python {
namespace {

using detail::Ref;
using detail::Storage;

thread_local ForwardData* innermost = nullptr;

Ref<Storage> stand_in_for(const Ref<Storage>& real) {
  auto owner = std::make_unique<Ref<Storage>>(real);
  Ref<Storage> stand_in = Storage::borrow(
      real->data(), real->bytes(), real->device(), real->is_read_only(),
      [](void* held) { delete static_cast<Ref<Storage>*>(held); }, owner.get());
  static_cast<void>(owner.release());  // NOLINT(bugprone-unused-return-value): the storage has it
  return stand_in;
}

}  // namespace

ForwardData::ForwardData() : outer_(std::exchange(innermost, this)) {}

ForwardData::~ForwardData() {
  innermost = outer_;
  for (const auto& [storage, loan] : loans_) restore(loan.data);
}

Tensor ForwardData::get(const Tensor& tensor) {
  Tensor data = tensor.data();
  Ref<Storage>& storage = data.impl().storage;
  // What is made for inference is never saved, so its version does not matter.
  if (!innermost || storage->is_inference() || Storage::is_inference_mode()) return data;
  innermost->restore(data);
  innermost->forget_unused();
  Loan loan{stand_in_for(storage), storage, data};
  storage = loan.stand_in;
  innermost->loans_.emplace(storage.get(), std::move(loan));
  return data;
}

// `x.data += 1` assigns what `.data` gave, and x must keep its own storage.
void ForwardData::set(const Tensor& tensor, const Tensor& data) {
  tensor.set_data(data);
  if (innermost) innermost->restore(tensor);
}

void ForwardData::restore(const Tensor& tensor) const {
  if (!tensor.defined()) return;
  Ref<Storage>& storage = tensor.impl().storage;
  if (const auto found = loans_.find(storage.get()); found != loans_.end()) {
    storage = found->second.real;
  }
}

// A long forward must not keep every tensor whose data it has read.
void ForwardData::forget_unused() {
  if (loans_.size() < sweep_at_) return;
  std::erase_if(loans_, [](const auto& entry) {
    const Loan& loan = entry.second;
    return loan.data.impl().use_count() == 1 && loan.stand_in->use_count() <= 2;
  });
  sweep_at_ = (2 * loans_.size()) + 1;
}

}  // namespace retape::python
