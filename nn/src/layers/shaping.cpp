#include "retape/nn/shaping.h"

#include "repr.h"

namespace retape::nn {

Tensor Identity::forward(const Tensor& input) const { return input; }

std::string Flatten::extra_repr() const {
  return fmt::format("start_dim={}, end_dim={}", start_dim, end_dim);
}
Tensor Flatten::forward(const Tensor& input) const { return input.flatten(start_dim, end_dim); }

std::string Unflatten::extra_repr() const {
  return fmt::format("dim={}, unflattened_size={}", dim, detail::tuple(unflattened_size));
}
Tensor Unflatten::forward(const Tensor& input) const {
  return input.unflatten(dim, unflattened_size);
}

}  // namespace retape::nn
