#pragma once

#include <cstdint>
#include <utility>

#include "retape/nn/detail/layer.h"

namespace retape::nn {

struct RETAPE_API Identity : detail::Layer, detail::WithClone<Identity> {
  Tensor forward(const Tensor& input) const override;
};

/// Unlike Tensor::flatten, it keeps the batch dim by default.
struct RETAPE_API Flatten : detail::Layer, detail::WithClone<Flatten> {
  explicit Flatten(int64_t first = 1, int64_t last = -1) : start_dim(first), end_dim(last) {}
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;

  int64_t start_dim;
  int64_t end_dim;
};

struct RETAPE_API Unflatten : detail::Layer, detail::WithClone<Unflatten> {
  Unflatten(int64_t along, Shape sizes) : dim(along), unflattened_size(std::move(sizes)) {}
  void members(Visitor& visitor) override { visitor.settings(unflattened_size); }
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;

  int64_t dim;
  Shape unflattened_size;
};

}  // namespace retape::nn
