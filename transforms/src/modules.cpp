#include "retape/func/modules.h"

#include <typeinfo>

#include "retape/tensor.h"

namespace retape {
namespace {

constexpr const char* stacking = "stack_module_state";

StateDict stack_states(const std::vector<StateDict>& states) {
  StateDict stacked;
  for (const StateDict& state : states) {
    RETAPE_CHECK(state.size() == states[0].size(), ValueError,
                 "{}: one module has {} tensors where another has {}", stacking, states[0].size(),
                 state.size());
  }
  for (const NamedTensor& entry : states[0]) {
    std::vector<Tensor> tensors;
    for (const StateDict& state : states) {
      RETAPE_CHECK(state.contains(entry.name), ValueError, R"({}: not all modules have "{}")",
                   stacking, entry.name);
      tensors.push_back(state[entry.name]);
    }
    stacked.set(entry.name, detail::stack_members(entry.name, tensors));
  }
  return stacked;
}

}  // namespace

Tensor detail::stack_members(std::string_view name, const std::vector<Tensor>& tensors) {
  const Tensor& first = tensors.at(0);
  for (const Tensor& tensor : tensors) {
    RETAPE_CHECK(tensor.shape() == first.shape() && tensor.dtype() == first.dtype(), ValueError,
                 R"({}: "{}" is {} {} in one module and {} {} in another)", stacking, name,
                 first.dtype(), first.shape(), tensor.dtype(), tensor.shape());
    RETAPE_CHECK(tensor.requires_grad() == first.requires_grad(), ValueError,
                 R"({}: "{}" is frozen in some modules and not in others)", stacking, name);
  }
  const NoGrad off;
  return stack(tensors).requires_grad_(first.requires_grad());
}

func::StackedState detail::stack_module_state(const std::vector<const nn::Module*>& modules) {
  RETAPE_CHECK(!modules.empty(), ValueError, "{}: there are no modules", stacking);
  const nn::Module& first = *modules[0];
  std::vector<StateDict> parameters;
  std::vector<StateDict> buffers;
  for (const nn::Module* module : modules) {
    RETAPE_CHECK(typeid(*module) == typeid(first), ValueError, "{}: the modules are a {} and a {}",
                 stacking, type_name(first), type_name(*module));
    RETAPE_CHECK(module->is_training() == first.is_training(), ValueError,
                 "{}: some modules are training and some are not", stacking);
    parameters.emplace_back(module->named_parameters());
    buffers.emplace_back(module->named_buffers());
  }
  return {stack_states(parameters), stack_states(buffers)};
}

}  // namespace retape
