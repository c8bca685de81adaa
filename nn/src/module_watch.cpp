// What a compiled function sees of a module at every call.

#include <cstring>

#include "retape/nn/clone.h"

namespace retape::nn {
namespace {

/// No real model is deeper, but one that lists itself is.
constexpr int64_t deepest_module = 1000;

size_t offset_in(detail::Extent extent, const void* object) {
  return reinterpret_cast<uintptr_t>(object) - reinterpret_cast<uintptr_t>(extent.start);
}

detail::Extent extent_by_size(const Module& module) {
  const auto* sized = dynamic_cast<const detail::WithSize*>(&module);
  return {dynamic_cast<const void*>(&module), sized ? sized->whole_bytes() : 0};
}

}  // namespace

void Module::show_state(detail::Watch& watch) const {
  Visitor(watch, {}, nullptr, true).watch(const_cast<Module&>(*this));
}

void Visitor::watch_child(Module& child, detail::Extent extent) {
  if (node_ == deepest_module) return watch_->refuse("a module contains itself");
  watch_->objects.push_back(&child);
  if (extent.bytes == 0 && (child.is_own_model() || is_trusted_)) extent = child.extent();
  if (extent.bytes == 0) extent = extent_by_size(child);
  Visitor inner(*watch_, extent, this, is_trusted_);
  if (extent.bytes == 0) {
    if (!is_trusted_) {
      watch_->refuse(
          "a module is known only by a base class, so its settings cannot be watched; derive it "
          "from rt::nn::Model");
    }
    watch_->address(&typeid(child));
    watch_->word(child.training_ ? 1 : 0);
    return child.members(inner);
  }
  if (offset_in(seen_, extent.start) < seen_.bytes) {
    inner.seen_ = seen_;
    inner.seen_at_ = seen_at_;
  } else {
    inner.seen_at_ = watch_->words.size() + 1;
    watch_->bytes(extent.start, extent.bytes);
  }
  // These only say what has been checked or watched so far.
  auto* copy = reinterpret_cast<char*>(&watch_->words[inner.seen_at_]);
  copy[offset_in(inner.seen_, &child.checked_)] = 0;
  copy[offset_in(inner.seen_, &child.has_parent_)] = 0;
  std::memset(copy + offset_in(inner.seen_, &child.lifetime_), 0, sizeof child.lifetime_);
  child.members(inner);
}

void Visitor::captures() {
  if (!watch_ || is_trusted_) return;
  watch_->refuse(
      "a module holds a function that captures; make that a module, or use rt::trust_captures");
}

}  // namespace retape::nn
