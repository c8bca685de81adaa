#include "retape/nn/sequential.h"

#include <algorithm>

namespace retape {

detail::AnyLayer::~AnyLayer() = default;

namespace nn {

using Owner = detail::Ref<detail::AnyLayer>;

Sequential::Sequential(const Sequential& other)
    : Layer(other), WithClone(other), items_(other.items_), has_captures_(other.has_captures_) {
  detail::Cloning& cloning = detail::Cloning::current(other);
  for (auto& [layer, number] : items_) {
    const Module& original = layer->module();
    // A slice shares its layers with the whole, and so do their clones.
    if (const auto* owner = cloning.owner_of_copy<Owner>(original)) {
      layer = *owner;
      continue;
    }
    layer = Owner::adopt(layer->copy());
    RETAPE_CHECK(
        layer, ValueError,
        "clone: layer {0} of a Sequential cannot be copied; derive {1} and the modules in it from "
        "rt::nn::Model, as in Model<{1}>",
        number, detail::type_name(original));
    layer->module().as_item_ = original.as_item_;
    cloning.note_owner(original, layer);
  }
}

void Sequential::add(detail::AnyLayer* layer, Tensor (*run)(const Module&, const Tensor&)) {
  Owner owner = Owner::adopt(layer);
  layer->module().as_item_ = run;
  items_.push_back({std::move(owner), items_.empty() ? 0 : items_.back().number + 1});
}

Module& Sequential::operator[](int64_t position) const {
  RETAPE_CHECK(position >= -size() && position < size(), IndexError,
               "Sequential: position {} is out of range for {} layers", position, size());
  return items_[position < 0 ? position + size() : position].layer->module();
}

Sequential Sequential::slice(std::optional<int64_t> start, std::optional<int64_t> end,
                             int64_t step) const {
  RETAPE_CHECK(step > 0, ValueError, "Sequential: the step must be positive, got {}", step);
  const auto bounded = [&](int64_t position) {
    return std::clamp<int64_t>(position < 0 ? position + size() : position, 0, size());
  };
  Sequential part;
  part.training_ = training_;
  const int64_t last = bounded(end.value_or(size()));
  for (int64_t i = bounded(start.value_or(0)); i < last; i += std::min(step, last)) {
    part.items_.push_back(items_[i]);
  }
  return part;
}

void Sequential::members(Visitor& visitor) {
  for (const auto& [layer, number] : items_) layer->list(visitor, std::to_string(number));
}

Tensor Sequential::forward(const Tensor& input) const {
  // A lambda may capture a layer that the parent lists, so with a parent the check is left to it.
  if (!has_captures_ || has_parent_ || !detail::FirstCall::is_due(*this)) return run_all(input);
  detail::FirstCall call(*this, true);
  Tensor output = run_all(input);
  call.finish();
  return output;
}

Tensor Sequential::run_all(const Tensor& input) const {
  Tensor value = input;
  for (const auto& [layer, number] : items_) {
    const Module& module = layer->module();
    try {
      value = module(value);
    } catch (const OutOfMemory&) {
      throw;
    } catch (Error& error) {
      // Only the message is replaced, so the error keeps its type.
      error = Error(fmt::format("{}\n  in layer {} ({}) of a Sequential", error.what(), number,
                                detail::type_name(module)));
      throw;
    }
  }
  return value;
}

}  // namespace nn
}  // namespace retape
