// What a compiled function sees of a module at every call.

#include <string_view>

#include "retape/nn/module.h"

namespace retape::nn {
namespace {

/// No real model is deeper, but one that lists itself is.
constexpr int64_t deepest_module = 1000;

size_t offset_in(detail::Extent extent, const void* object) {
  return reinterpret_cast<uintptr_t>(object) - reinterpret_cast<uintptr_t>(extent.start);
}

bool is_built_in_layer(const Module& module) {
  return std::string_view(typeid(module).name()).starts_with("N6retape2nn");
}

}  // namespace

void Module::show_state(detail::Watch& watch) const {
  Visitor(watch, {}, nullptr, true).watch(const_cast<Module&>(*this));
}

void Visitor::watch_child(Module& child, detail::Extent extent) {
  if (node_ == deepest_module) return watch_->refuse("a module contains itself");
  watch_->objects.push_back(&child);
  if (extent.bytes == 0 && (child.is_own_model() || is_trusted_)) extent = child.extent();
  Visitor inner(*watch_, extent, this, is_trusted_);
  if (extent.bytes == 0) {
    if (!is_trusted_ && !is_built_in_layer(child)) {
      watch_->refuse(
          "a module is known only by a base class, so its settings cannot be watched; derive it "
          "from rt::nn::Model");
    }
    watch_->address(&typeid(child));
    watch_->word(child.training_ ? 1 : 0);
    watch_->text(child.extra_repr());
    return child.members(inner);
  }
  if (offset_in(seen_, extent.start) < seen_.bytes) {
    inner.seen_ = seen_;
    inner.seen_at_ = seen_at_;
  } else {
    inner.seen_at_ = watch_->words.size() + 1;
    watch_->bytes(extent.start, extent.bytes);
  }
  // These two only say what has been checked so far.
  auto* copy = reinterpret_cast<char*>(&watch_->words[inner.seen_at_]);
  copy[offset_in(inner.seen_, &child.checked_)] = 0;
  copy[offset_in(inner.seen_, &child.has_parent_)] = 0;
  child.members(inner);
}

}  // namespace retape::nn
