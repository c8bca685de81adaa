#include "recording/reached.h"

#include <algorithm>

namespace retape::compiler {

using detail::Ref;
using detail::TensorImpl;

Reached::Reached(const Snapshot& snapshot, const Captures& known)
    : snapshot_(snapshot),
      captures_(known),
      watched_count_(static_cast<int>(snapshot.watch().tensors.size())),
      settled_(watched_count_),
      known_objects_(known.objects.size()) {
  for (TensorImpl* handle : snapshot.watch().tensors) {
    numbers_.try_emplace(handle, handles_.size());
    handles_.emplace_back(Ref<TensorImpl>::share(handle));
    shown_.insert(handle->storage.get());
  }
  covered_.insert(snapshot.watch().objects.begin(), snapshot.watch().objects.end());
}

int Reached::find(const TensorImpl& handle) const {
  const auto known = numbers_.find(&handle);
  return known == numbers_.end() ? -1 : known->second;
}

int Reached::add(TensorImpl& handle) {
  // An older handle cannot have the address of one that was made since, even if that is gone.
  if (const int known = find(handle); known >= 0 || made_.contains(&handle)) return known;
  handles_.emplace_back(Ref<TensorImpl>::share(&handle));
  return numbers_[&handle] = static_cast<int>(handles_.size()) - 1;
}

void Reached::cover(const TensorImpl& handle) {
  covered_.insert(&handle);
  shown_.insert(handle.storage.get());
}

bool Reached::add(const detail::Watchable& object) {
  if (covered_.contains(&object)) return true;
  captures_.objects.push_back(object.lifetime());
  detail::Watch contents;
  object.show_state(contents);
  covered_.insert(contents.objects.begin(), contents.objects.end());
  for (const TensorImpl* handle : contents.tensors) cover(*handle);
  return contents.refusal == nullptr;
}

void Reached::add(detail::Storage& storage) {
  captures_.tensors.push_back(CapturedTensor::of(storage));
  has_news_ = true;
}

void Reached::add_grad(int leaf, const Tensor& grad) {
  const Tensor* watched = snapshot_.grad_of(leaf);
  if (watched && watched->is_same(grad)) return;
  if (grad.defined()) cover(grad.impl());
  // A leaf that is not yet watched will have another number once it is.
  if (leaf >= watched_count_) return;
  has_news_ = true;
  if (!watched) captures_.grads.insert(std::ranges::lower_bound(captures_.grads, leaf), leaf);
}

void Reached::add_placement() { has_news_ |= !std::exchange(captures_.placement, true); }

void Reached::share_grads() { has_news_ |= !std::exchange(captures_.shares_grads, true); }

void Reached::settle() {
  // Views come after their roots, and hold them.
  for (size_t i = handles_.size(); i-- > settled_;) {
    const TensorImpl* handle = &handles_[i].impl();
    if (covered_.contains(handle)) {
      has_news_ = true;
      continue;
    }
    const auto captured = CapturedTensor::of(std::exchange(handles_[i], {}));
    if (captured->is_dropped()) {
      numbers_.erase(handle);
      continue;
    }
    handles_[i] = captured->handle();
    shown_.insert(handle->storage.get());
    captures_.tensors.push_back(captured);
    has_news_ = true;
  }
  settled_ = handles_.size();
  has_news_ |= std::any_of(captures_.objects.begin() + static_cast<int64_t>(known_objects_),
                           captures_.objects.end(),
                           [](const auto& lifetime) { return lifetime->object != nullptr; });
}

}  // namespace retape::compiler
