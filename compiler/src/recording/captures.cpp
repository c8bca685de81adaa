#include "recording/captures.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "retape/core/fork.h"
#include "retape/core/make.h"

namespace retape::compiler {
namespace {

constinit std::mutex captured_mutex;

// Never destroyed, since a static compiled function may end after this file's statics.
auto& captured_tensors() {
  static auto* const all = new std::unordered_map<const void*, std::weak_ptr<const CapturedTensor>>;
  return *all;
}

bool is_gone(const detail::Ref<detail::Watchable::Lifetime>& lifetime) { return !lifetime->object; }

}  // namespace

std::shared_ptr<const CapturedTensor> CapturedTensor::shared(const void* key,
                                                             CapturedTensor wanted) {
  // Made before the lock is taken, since its end takes the lock and may run a program's deleter.
  std::shared_ptr<const CapturedTensor> made(
      new CapturedTensor(std::move(wanted)), [key](const CapturedTensor* ended) {
        const std::unique_ptr<const CapturedTensor> owner(ended);
        const detail::ProcessLock lock(captured_mutex);
        const auto entry = captured_tensors().find(key);
        if (entry != captured_tensors().end() && entry->second.expired())
          captured_tensors().erase(entry);
      });
  const detail::ProcessLock lock(captured_mutex);
  std::weak_ptr<const CapturedTensor>& entry = captured_tensors()[key];
  if (auto known = entry.lock()) return known;
  entry = made;
  return made;
}

std::shared_ptr<const CapturedTensor> CapturedTensor::of(const Tensor& handle) {
  return shared(&handle.impl(), {handle, false});
}

std::shared_ptr<const CapturedTensor> CapturedTensor::of(detail::Storage& storage) {
  return shared(&storage, {detail::make_over(detail::Ref<detail::Storage>::share(&storage), uint8,
                                             storage.bytes(), 1, 0),
                           true});
}

bool Captures::has_dropped() const {
  return std::ranges::any_of(objects, is_gone) ||
         std::ranges::any_of(tensors, &CapturedTensor::is_dropped);
}

Captures Captures::without_dropped() const {
  Captures rest = *this;
  std::erase_if(rest.objects, is_gone);
  std::erase_if(rest.tensors, [](const auto& tensor) { return tensor->is_dropped(); });
  return rest;
}

}  // namespace retape::compiler
