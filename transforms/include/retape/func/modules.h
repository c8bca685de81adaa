#pragma once

#include <type_traits>
#include <utility>
#include <vector>

#include "retape/core/api.h"
#include "retape/io/state_dict.h"
#include "retape/nn/detail/swapped_state.h"
#include "retape/nn/module.h"

// A module as a function of its parameters.

namespace retape {
namespace func {

/// Calls `module(arguments...)` with the tensors of `state` in the place of the parameters and
/// buffers of those names. The others stay, and all are put back afterwards, so no other thread may
/// use the module meanwhile. One tensor serves all the names of a tied parameter. Throws ValueError
/// for an unknown name, and for different tensors under tied names.
template <class M, class... Args>
  requires std::is_base_of_v<nn::Module, M>
auto functional_call(M& module, const StateDict& state, Args&&... arguments) {
  const detail::SwappedState swapped(module, state);
  return module(std::forward<Args>(arguments)...);
}

/// The tensors of several modules, each stacked along a new dim 0.
struct StackedState {
  StateDict parameters;  ///< new leaves, which require grad where the modules' parameters do
  StateDict buffers;
};

}  // namespace func

namespace detail {
RETAPE_API func::StackedState stack_module_state(const std::vector<const nn::Module*>& modules);
/// Stacks one tensor of each module. `name` is for error messages.
RETAPE_API Tensor stack_members(std::string_view name, const std::vector<Tensor>& tensors);
}  // namespace detail

namespace func {

/// Copies the state of an ensemble, for vmap over functional_call. It takes a container of modules
/// or of pointers to them, and throws ValueError unless all have one type, mode and list of shapes.
template <class Modules>
StackedState stack_module_state(const Modules& modules) {
  std::vector<const nn::Module*> all;
  for (const auto& module : modules) {
    if constexpr (std::is_base_of_v<nn::Module, std::decay_t<decltype(module)>>) {
      all.push_back(&module);
    } else {
      all.push_back(&*module);
    }
  }
  return detail::stack_module_state(all);
}

}  // namespace func
}  // namespace retape
