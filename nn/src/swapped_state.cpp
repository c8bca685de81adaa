#include "retape/nn/detail/swapped_state.h"

#include <unordered_map>

#include "module_tree.h"
#include "retape/autograd/thread_state.h"

namespace retape::detail {

InFunctionalCall::InFunctionalCall() { ++thread_state.transforms.functional_calls; }

InFunctionalCall::~InFunctionalCall() { --thread_state.transforms.functional_calls; }

SwappedState::SwappedState(const nn::Module& module, const StateDict& state) {
  const ModuleTree tree(module);
  const StateDict own(tree.tensors());
  std::unordered_map<const TensorImpl*, const NamedTensor*> replacements;
  for (const NamedTensor& entry : state) {
    RETAPE_CHECK(own.contains(entry.name), ValueError,
                 R"(functional_call: {} has no parameter or buffer "{}")", type_name(module),
                 entry.name);
    RETAPE_CHECK(entry.tensor.defined(), ValueError, R"(functional_call: "{}" is undefined)",
                 entry.name);
    const NamedTensor& first =
        *replacements.try_emplace(&own[entry.name].impl(), &entry).first->second;
    RETAPE_CHECK(
        first.tensor.is_same(entry.tensor), ValueError,
        R"(functional_call: "{}" and "{}" are tied, but are given different tensors; give )"
        "only one of them, as StateDict(module.named_parameters()) does",
        first.name, entry.name);
  }
  // Nothing can fail from the first swap on. A module that is listed twice has its slots twice.
  for (Tensor* slot : tree.slots) {
    if (replacements.contains(&slot->impl())) originals_.emplace_back(slot, *slot);
  }
  for (const auto& [slot, original] : originals_)
    *slot = replacements.find(&original.impl())->second->tensor;
}

SwappedState::~SwappedState() {
  for (auto& [slot, original] : originals_) *slot = std::move(original);
}

}  // namespace retape::detail
