#include "retape/nn/sequential.h"

namespace retape {

detail::AnyLayer::~AnyLayer() = default;

namespace nn {

Module& Sequential::operator[](int64_t position) const {
  RETAPE_CHECK(position >= -size() && position < size(), IndexError,
               "Sequential: position {} is out of range for {} layers", position, size());
  return layers_[position < 0 ? position + size() : position]->module();
}

void Sequential::members(Visitor& visitor) {
  for (int64_t i = 0; i < size(); ++i) visitor(std::to_string(i), layers_[i]->module());
}

Tensor Sequential::forward(const Tensor& input) const {
  Tensor value = input;
  for (const Owner& layer : layers_) value = layer->forward(value);
  return value;
}

}  // namespace nn
}  // namespace retape
