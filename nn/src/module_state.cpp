// Reading, writing and converting the tensors of a module. Each function does all that can fail
// before its first write.

#include <algorithm>
#include <unordered_set>

#include "module_tree.h"
#include "retape/autograd/grad_mode.h"
#include "retape/core/layout.h"
#include "retape/nn/detail/forms.h"
#include "retape/nn/parameter_vector.h"
#include "retape/ops/shaping.h"

namespace retape {
namespace {

using detail::ModuleTree;

struct Copy {
  Tensor target;
  Tensor source;
};

void copy_all(std::vector<Copy> copies) {
  std::unordered_set<const void*> written;
  for (const Copy& copy : copies) written.insert(copy.target.impl().storage.get());
  const NoGrad off;
  for (auto& [target, source] : copies) {
    source = source.to(target.device(), target.dtype());
    // A source may share memory with a target, as when a module loads its own state dict with names
    // swapped. It is cloned so that an earlier copy cannot overwrite it.
    if (written.contains(source.impl().storage.get())) source = source.clone();
  }
  for (const auto& [target, source] : copies) target.copy_(source);
}

void check_writable(std::string_view op, const std::string& name, const Tensor& target) {
  RETAPE_CHECK(detail::is_writable(target), ValueError,
               R"({}: "{}" is read-only or its elements overlap; clone it first)", op, name);
}

// Files from old releases of PyTorch lack num_batches_tracked, and PyTorch still loads them.
bool is_optional(std::string_view name) {
  return name == "num_batches_tracked" || name.ends_with(".num_batches_tracked");
}

std::string line_of(std::string_view title, const std::vector<std::string>& keys) {
  std::string line;
  for (const std::string& key : keys) {
    line += line.empty() ? fmt::format("\n  {}: \"{}\"", title, key) : ", \"" + key + '"';
  }
  return line;
}

StateDict all_tensors(const nn::Module& module) {
  StateDict state;
  for (const auto& [name, tensor] : ModuleTree(module).tensors()) state.set(name, tensor);
  return state;
}

void convert(const nn::Module& module, detail::Conversion to) {
  const std::vector<NamedTensor> named = detail::without_ties(ModuleTree(module).tensors());
  std::vector<Tensor> tensors(named.size());
  std::ranges::transform(named, tensors.begin(), &NamedTensor::tensor);
  to.to_complex = to.dtype && detail::turns_complex(tensors, *to.dtype);
  struct Swap {
    Tensor tensor;
    Tensor data;
    Tensor grad;
  };
  std::vector<Swap> swaps;
  for (const auto& [name, tensor] : named) {
    const Tensor values = tensor.detach();
    const Tensor data = detail::converted_member(values, to);
    if (data.is_same(values)) continue;
    RETAPE_CHECK(tensor.is_leaf(), AutogradError,
                 R"(Module::to: "{}" is the result of a recorded op; detach it first)", name);
    const Tensor grad = tensor.grad();
    swaps.push_back(
        {tensor, data, grad.defined() ? detail::converted_member(grad.detach(), to) : grad});
  }
  for (const Swap& swap : swaps) {
    swap.tensor.set_data(swap.data);
    swap.tensor.set_grad(swap.grad);
  }
}

}  // namespace

nn::IncompatibleKeys detail::load_state(const StateDict& target, const StateDict& source,
                                        const nn::LoadOptions& options) {
  nn::IncompatibleKeys keys;
  std::string misshapen;
  std::string mistyped;
  std::vector<Copy> copies;
  for (const auto& [name, tensor] : target) {
    if (!source.contains(name)) {
      if (!is_optional(name)) keys.missing_keys.push_back(name);
      continue;
    }
    check_writable("load_state_dict", name, tensor);
    Tensor values = source[name].detach();
    if (tensor.dim() == 0 && values.shape() == Shape{1}) values = values.squeeze();
    if (values.shape() != tensor.shape()) {
      misshapen += fmt::format("\n  \"{}\" has shape {} in the state and {} in the module", name,
                               brief(values.shape()), brief(tensor.shape()));
    }
    if (values.is_complex() && !tensor.is_complex()) {
      mistyped += fmt::format("\n  \"{}\" is complex in the state and real in the module", name);
    }
    copies.push_back({tensor, std::move(values)});
  }
  for (const NamedTensor& entry : source) {
    if (!target.contains(entry.name)) keys.unexpected_keys.push_back(entry.name);
  }
  for (const auto& [name, reason] : source.unreadable()) keys.unexpected_keys.push_back(name);

  const std::string misnamed = options.strict ? line_of("missing keys", keys.missing_keys) +
                                                    line_of("unexpected keys", keys.unexpected_keys)
                                              : "";
  const char* message = "load_state_dict: the state does not fit the module:{}{}{}";
  RETAPE_CHECK(misnamed.empty(), ValueError, message, misnamed, misshapen, mistyped);
  RETAPE_CHECK(misshapen.empty(), ShapeError, message, misnamed, misshapen, mistyped);
  RETAPE_CHECK(mistyped.empty(), DTypeError, message, misnamed, misshapen, mistyped);
  copy_all(std::move(copies));
  return keys;
}

bool detail::turns_complex(const std::vector<Tensor>& tensors, DType dtype) {
  RETAPE_CHECK(is_inexact(dtype), DTypeError,
               "Module::to: expected a floating-point or complex dtype, got {}", dtype);
  return is_complex(dtype) && std::ranges::none_of(tensors, &Tensor::is_complex);
}

Tensor detail::converted_member(const Tensor& tensor, const Conversion& to) {
  DType dtype = tensor.dtype();
  if (to.dtype && is_inexact(dtype)) {
    dtype = is_complex(dtype) || to.to_complex ? to_complex(*to.dtype) : to_real(*to.dtype);
  }
  const Tensor moved = tensor.to(to.device.value_or(tensor.device()), dtype);
  const bool restrides = to.format != MemoryFormat::preserve && tensor.dim() == 4 &&
                         moved.stride() != strides_for(moved, to.format);
  return restrides ? moved.clone(to.format) : moved;
}

namespace nn {

StateDict Module::state_dict() const {
  StateDict state;
  for (const ModuleTree::Node& node : ModuleTree(*this).nodes) {
    for (const auto& [name, tensor] : node.parameters) state.set(name, tensor.detach());
    for (const auto& [named, persistent] : node.buffers) {
      if (persistent) state.set(named.name, named.tensor.detach());
    }
  }
  return state;
}

IncompatibleKeys Module::load_state_dict(const StateDict& state, const LoadOptions& options) {
  return detail::load_state(state_dict(), state, options);
}

void Module::copy_from(const Module& source) {
  const StateDict targets = all_tensors(*this);
  const StateDict sources = all_tensors(source);
  for (const NamedTensor& entry : sources) {
    RETAPE_CHECK(targets.contains(entry.name), ValueError, R"(copy_from: the target has no "{}")",
                 entry.name);
  }
  std::vector<Copy> copies;
  for (const auto& [name, target] : targets) {
    RETAPE_CHECK(sources.contains(name), ValueError, R"(copy_from: the source has no "{}")", name);
    RETAPE_CHECK(sources[name].shape() == target.shape(), ShapeError,
                 R"(copy_from: "{}" has shape {} in the source and {} in the target)", name,
                 sources[name].shape(), target.shape());
    RETAPE_CHECK(target.is_complex() || !sources[name].is_complex(), DTypeError,
                 R"(copy_from: "{}" is complex in the source and real in the target)", name);
    check_writable("copy_from", name, target);
    copies.push_back({target, sources[name]});
  }
  copy_all(std::move(copies));
}

void Module::to(Device device) { convert(*this, {.device = device}); }

void Module::to(DType dtype) { convert(*this, {.dtype = dtype}); }

void Module::to(Device device, DType dtype) { convert(*this, {.device = device, .dtype = dtype}); }

void Module::to(MemoryFormat format) { convert(*this, {.format = format}); }

Tensor parameters_to_vector(const std::vector<Tensor>& parameters) {
  RETAPE_CHECK(!parameters.empty(), ValueError, "parameters_to_vector: there are no parameters");
  std::vector<Tensor> flat;
  for (const Tensor& parameter : parameters) flat.push_back(parameter.reshape(parameter.numel()));
  return cat(flat);
}

void vector_to_parameters(const Tensor& vec, const std::vector<Tensor>& parameters) {
  int64_t count = 0;
  for (const Tensor& parameter : parameters) count += parameter.numel();
  RETAPE_CHECK(vec.shape() == Shape{count}, ShapeError,
               "vector_to_parameters: expected a vector of {} elements, got shape {}", count,
               vec.shape());
  std::vector<Copy> copies;
  int64_t start = 0;
  for (const Tensor& parameter : parameters) {
    check_writable("vector_to_parameters", std::to_string(copies.size()), parameter);
    const Tensor values = vec.detach().narrow(0, start, parameter.numel());
    copies.push_back({parameter, values.reshape(parameter.shape())});
    start += parameter.numel();
  }
  copy_all(std::move(copies));
}

}  // namespace nn
}  // namespace retape
