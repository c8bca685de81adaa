#include "retape/nn/module.h"

#include <algorithm>
#include <unordered_set>

#include "live_modules.h"
#include "module_tree.h"
#include "retape/nn/detail/first_call.h"

namespace retape::nn {
namespace {

using detail::ModuleTree;
using Seen = std::unordered_set<const Module*>;

template <class Named, class Value>
std::vector<Value> without_names(const std::vector<Named>& named, Value Named::* field) {
  std::vector<Value> values(named.size());
  std::ranges::transform(named, values.begin(), field);
  return values;
}

void apply_below(const ModuleTree& tree, int64_t node, FunctionRef<void(Module&)> function,
                 Seen& seen) {
  if (!seen.insert(tree.nodes[node].module).second) return;
  for (const int64_t child : tree.nodes[node].children) apply_below(tree, child, function, seen);
  function(*tree.nodes[node].module);
}

}  // namespace

Module::Module() noexcept { detail::note_birth(*this); }

Module::Module(Module&& other) noexcept : Module() { *this = std::move(other); }

Module& Module::operator=(Module&& other) noexcept {
  training_ = other.training_;
  is_clone_ = other.is_clone_;
  checked_ = Checked::never;
  return *this;
}

Module::~Module() { detail::note_death(*this); }

detail::Extent Module::extent() const { return {}; }

bool Module::is_own_model() const { return false; }

Tensor Module::operator()(const Tensor& input) const {
  RETAPE_CHECK(as_item_, ValueError,
               "{0} cannot be called as a plain Module; derive it from rt::nn::Model<{0}> and call "
               "it as that type, or call its forward",
               detail::type_name(*this));
  return as_item_(*this, input);
}

bool Module::is_training() const {
  detail::FirstCall::note_use(*this, true);
  return training_;
}

std::string Module::extra_repr() const { return ""; }

std::vector<Tensor> Module::parameters() const {
  return without_names(named_parameters(), &NamedTensor::tensor);
}

std::vector<NamedTensor> Module::named_parameters() const {
  return detail::without_ties(ModuleTree(*this).parameters());
}

std::vector<Tensor> Module::buffers() const {
  return without_names(named_buffers(), &NamedTensor::tensor);
}

std::vector<NamedTensor> Module::named_buffers() const {
  return detail::without_ties(ModuleTree(*this).buffers());
}

int64_t Module::parameter_count() const {
  int64_t count = 0;
  for (const Tensor& parameter : parameters()) count += parameter.numel();
  return count;
}

std::vector<Module*> Module::children() const {
  return without_names(named_children(), &NamedModule::module);
}

std::vector<NamedModule> Module::named_children() const {
  const ModuleTree tree(*this);
  Seen seen;
  std::vector<NamedModule> named;
  for (const int64_t child : tree.nodes[0].children) {
    const ModuleTree::Node& node = tree.nodes[child];
    if (seen.insert(node.module).second) named.push_back({node.name, node.module});
  }
  return named;
}

std::vector<Module*> Module::modules() const {
  return without_names(named_modules(), &NamedModule::module);
}

std::vector<NamedModule> Module::named_modules() const {
  Seen seen;
  std::vector<NamedModule> named;
  for (const ModuleTree::Node& node : ModuleTree(*this).nodes) {
    if (seen.insert(node.module).second) named.push_back({node.path, node.module});
  }
  return named;
}

void Module::apply_to_all(FunctionRef<void(Module&)> function) {
  Seen seen;
  apply_below(ModuleTree(*this), 0, function, seen);
}

void Module::requires_grad_(bool requires_grad) {
  const std::vector<NamedTensor> named = named_parameters();
  for (const auto& [name, tensor] : named) {
    RETAPE_CHECK(requires_grad || tensor.is_leaf(), AutogradError,
                 R"(Module::requires_grad_: "{}" is the result of a recorded op)", name);
    RETAPE_CHECK(!requires_grad || is_inexact(tensor.dtype()), DTypeError,
                 R"(Module::requires_grad_: "{}" is {}, which has no gradient)", name,
                 tensor.dtype());
  }
  for (const NamedTensor& entry : named) entry.tensor.requires_grad_(requires_grad);
}

void Module::zero_grad() {
  for (const NamedTensor& entry : ModuleTree(*this).parameters()) entry.tensor.set_grad({});
}

void Module::train(bool mode) {
  for (const ModuleTree::Node& node : ModuleTree(*this).nodes) node.module->training_ = mode;
}

}  // namespace retape::nn
