#include "retape/nn/module.h"

#include <algorithm>
#include <optional>
#include <unordered_set>

#include "module_tree.h"
#include "parameter.h"
#include "retape/autograd/grad_mode.h"

namespace retape::nn {
namespace {

using detail::ModuleTree;

std::vector<NamedTensor> without_ties(const std::vector<NamedTensor>& listed) {
  std::unordered_set<const void*> seen;
  std::vector<NamedTensor> distinct;
  for (const NamedTensor& entry : listed) {
    if (seen.insert(&entry.tensor.impl()).second) distinct.push_back(entry);
  }
  return distinct;
}

std::vector<Tensor> without_names(const std::vector<NamedTensor>& named) {
  std::vector<Tensor> tensors(named.size());
  std::ranges::transform(named, tensors.begin(), &NamedTensor::tensor);
  return tensors;
}

// Every copy is made before the first swap, so that a failure leaves the module as it was.
void convert(const Module& module, std::optional<Device> device, std::optional<DType> dtype) {
  RETAPE_CHECK(!dtype || is_inexact(*dtype), DTypeError,
               "Module::to: expected a floating-point or complex dtype, got {}", *dtype);
  struct Swap {
    Tensor tensor;
    Tensor data;
    Tensor grad;
  };
  std::vector<Swap> swaps;
  for (const auto& [name, tensor] : without_ties(ModuleTree(module).tensors())) {
    const Device to_device = device.value_or(tensor.device());
    const DType to_dtype = dtype && is_inexact(tensor.dtype()) ? *dtype : tensor.dtype();
    if (to_device == tensor.device() && to_dtype == tensor.dtype()) continue;
    RETAPE_CHECK(tensor.is_leaf(), AutogradError,
                 R"(Module::to: "{}" is the result of a recorded op; detach it first)", name);
    const auto converted = [&](const Tensor& values) {
      return values.defined() ? values.detach().to(to_device, to_dtype) : Tensor();
    };
    swaps.push_back({tensor, converted(tensor), converted(tensor.grad())});
  }
  for (const Swap& swap : swaps) {
    swap.tensor.set_data(swap.data);
    swap.tensor.set_grad(swap.grad);
  }
}

const Tensor& counterpart(const std::string& name, const std::vector<NamedTensor>& others,
                          std::string_view whose) {
  const auto found = std::ranges::find(others, name, &NamedTensor::name);
  RETAPE_CHECK(found != others.end(), ValueError, R"(copy_from: the {} has no "{}")", whose, name);
  return found->tensor;
}

}  // namespace

Module::~Module() = default;

std::vector<Tensor> Module::parameters() const { return without_names(named_parameters()); }

std::vector<NamedTensor> Module::named_parameters() const {
  return without_ties(ModuleTree(*this).parameters);
}

std::vector<Tensor> Module::buffers() const { return without_names(named_buffers()); }

std::vector<NamedTensor> Module::named_buffers() const {
  return without_ties(ModuleTree(*this).buffers);
}

void Module::to(Device device) { convert(*this, device, {}); }

void Module::to(DType dtype) { convert(*this, {}, dtype); }

void Module::to(Device device, DType dtype) { convert(*this, device, dtype); }

void Module::copy_from(const Module& source) {
  const std::vector<NamedTensor> targets = ModuleTree(*this).tensors();
  const std::vector<NamedTensor> sources = ModuleTree(source).tensors();
  for (const NamedTensor& entry : sources) counterpart(entry.name, targets, "target");
  for (const auto& [name, target] : targets) {
    const Tensor& values = counterpart(name, sources, "source");
    RETAPE_CHECK(values.shape() == target.shape(), ShapeError,
                 R"(copy_from: "{}" has shape {} in the source and {} in the target)", name,
                 values.shape(), target.shape());
    RETAPE_CHECK(detail::is_writable(target), ValueError,
                 R"(copy_from: "{}" is read-only or its elements overlap; clone it first)", name);
  }
  const NoGrad off;
  for (const auto& [name, target] : targets) target.copy_(counterpart(name, sources, "source"));
}

void Module::zero_grad() {
  for (const NamedTensor& entry : ModuleTree(*this).parameters) entry.tensor.set_grad({});
}

void Module::train(bool mode) {
  for (Module* module : ModuleTree(*this).modules) module->training_ = mode;
}

}  // namespace retape::nn
