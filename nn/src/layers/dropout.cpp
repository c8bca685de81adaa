#include "retape/nn/dropout.h"

#include "probability.h"
#include "repr.h"
#include "retape/ops/network.h"

namespace retape::nn {
namespace {

std::string describe(double p, bool inplace) {
  return fmt::format("p={}, inplace={}", detail::repr(p), detail::repr(inplace));
}

}  // namespace

Dropout::Dropout(double probability, const InplaceOptions& options)
    : LayerWith(options), p(detail::checked_dropout("Dropout", probability)) {}
std::string Dropout::extra_repr() const { return describe(p, inplace); }
Tensor Dropout::forward(const Tensor& input) const {
  return dropout(input, {p, is_training(), inplace});
}

Dropout2d::Dropout2d(double probability, const InplaceOptions& options)
    : LayerWith(options), p(detail::checked_dropout("Dropout2d", probability)) {}
std::string Dropout2d::extra_repr() const { return describe(p, inplace); }
Tensor Dropout2d::forward(const Tensor& input) const {
  return dropout2d(input, {p, is_training(), inplace});
}

}  // namespace retape::nn
