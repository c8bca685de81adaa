#include "retape/nn/unlisted.h"

#include <set>

#include "retape/autograd/tape.h"

namespace retape {

std::vector<Tensor> nn::unlisted_parameters(const Module& module, const Tensor& loss) {
  RETAPE_CHECK(loss.requires_grad(), AutogradError,
               "unlisted_parameters: the loss has no history, so it shows no parameters");
  std::set<const detail::TensorImpl*> listed;
  for (const Tensor& parameter : module.parameters()) listed.insert(&parameter.impl());
  std::vector<Tensor> unlisted;
  for (const auto& node : detail::nodes_behind({loss})) {
    Tensor leaf = detail::leaf_of(*node);
    if (leaf.defined() && !listed.contains(&leaf.impl())) unlisted.push_back(std::move(leaf));
  }
  return unlisted;
}

}  // namespace retape
