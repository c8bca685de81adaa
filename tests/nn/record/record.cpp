#include "record.h"

#include "retape/io/files.h"
#include "retape/optim/adam.h"
#include "retape/tensor.h"

namespace retape::testing {
namespace {

void add_copies(StateDict& file, const std::string& prefix, const StateDict& state) {
  for (const auto& [name, tensor] : state) file.set(prefix + name, tensor.clone());
}

void add_list(StateDict& file, const std::string& prefix, const Tensors& tensors) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].defined()) file.set(prefix + std::to_string(i), tensors[i].detach().clone());
  }
}

template <class Named>
std::string names_in(const Named& named) {
  std::string names;
  for (const auto& entry : named) names += entry.name + ' ';
  return names;
}

/// Runs the layer, and then backward from the sum of each output times fixed weights.
void add_pass(StateDict& file, const std::string& mode, nn::Module& module, const Tensors& inputs,
              FunctionRef<Tensors(const Tensors&)> run) {
  Tensors leaves;
  Tensors operands;  // copies, which a layer may overwrite
  for (const Tensor& input : inputs) {
    leaves.push_back(input.detach().requires_grad_(input.is_floating_point()));
    operands.push_back(leaves.back().clone());
  }
  module.zero_grad();
  const Tensors outputs = run(operands);
  Tensor total = zeros({});
  for (const Tensor& output : outputs) {
    if (!output.defined()) continue;
    total = total + (output.flatten() * arange(output.numel(), {.dtype = float64}).cos()).sum();
  }
  total.backward();

  for (const Tensor& parameter : module.parameters()) leaves.push_back(parameter);
  Tensors grads;
  for (const Tensor& leaf : leaves) grads.push_back(leaf.grad());
  add_list(file, mode + "/output.", outputs);
  add_list(file, mode + "/operand.", operands);
  add_list(file, mode + "/grad.", grads);
  add_copies(file, mode + "/state.", module.state_dict());
}

}  // namespace

Recorder::Recorder(std::string folder) : folder_(std::move(folder)) { manual_seed(0); }

void Recorder::layer(const std::string& spelling, nn::Module& module, const std::string& call,
                     FunctionRef<Tensors()> make_inputs, FunctionRef<Tensors(const Tensors&)> run) {
  StateDict file;
  file.set_metadata("layer", spelling);
  file.set_metadata("call", call);
  file.set_metadata("summary", to_string(module));
  file.set_metadata("keys", names_in(module.state_dict()));
  file.set_metadata("parameters", names_in(module.named_parameters()));
  add_copies(file, "new/", module.state_dict());

  // Zeros and ones would hide a parameter that is left out.
  for (const Tensor& parameter : module.parameters()) {
    parameter.detach().add_(0.3 * randn_like(parameter));
  }
  add_copies(file, "start/", module.state_dict());
  const Tensors inputs = make_inputs();
  add_list(file, "input/", inputs);
  add_pass(file, "train", module, inputs, run);
  add_pass(file, "again", module, inputs, run);
  module.eval();
  add_pass(file, "eval", module, inputs, run);

  save(file, fmt::format("{}/layer{}.safetensors", folder_, layer_count_++));
  manual_seed(0);
}

void Recorder::operator()(const std::string& spelling, detail::Layer&& layer, const Shape& shape) {
  this->layer(
      spelling, layer, "m(x[0])", [&] { return Tensors{3 * randn(shape)}; },
      [&](const Tensors& x) { return Tensors{layer(x[0])}; });
}

void Recorder::training(const std::string& name, nn::Module& model,
                        FunctionRef<Tensor(const Tensor&)> forward, const Tensor& inputs,
                        const Tensor& targets) {
  StateDict file{{"inputs", inputs}, {"targets", targets}};
  add_copies(file, "start/", model.state_dict());
  optim::Adam adam(model.parameters(), {.lr = 1e-2});
  const auto loss_on = [&](int64_t batch) {
    const Tensor logits = forward(inputs[batch]);
    return cross_entropy(logits.flatten(0, -2), targets[batch].flatten());
  };
  Tensors losses;
  for (int64_t step = 0; step < 50; ++step) {
    adam.zero_grad();
    const Tensor loss = loss_on(step % inputs.size(0));
    loss.backward();
    adam.step();
    losses.push_back(loss.detach());
  }
  model.eval();
  losses.push_back(loss_on(0).detach());
  file.set("losses", stack(losses));
  save(file, fmt::format("{}/{}.safetensors", folder_, name));
  manual_seed(0);
}

}  // namespace retape::testing
