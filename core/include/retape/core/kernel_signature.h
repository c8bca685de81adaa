#pragma once

#include <type_traits>

#include "retape/core/kernel_recorder.h"
#include "retape/core/plan.h"
#include "retape/core/small_vector.h"

// How a table's signature says which arguments its kernels write. Kernels and their callers never
// meet these markers: to them `Out<T>` and `InOut<T>` are `const T&`.

namespace retape::kernels {

/// Marks a tensor that is written, operand 0 of a plan, or tensors in a struct: the listed
/// `Members`, or else all.
template <class T = Tensor, auto... Members>
struct Out {};

/// Likewise for what is read and then written, or of which some elements are left as they are.
template <class T = Tensor, auto... Members>
struct InOut {};

/// What `visit_tensors` calls. Each struct that holds tensors has an overload of that function.
using TensorVisitor = FunctionRef<void(const Tensor&, Access)>;

template <class... Tensors>
void visit_each(TensorVisitor visit, Access access, const Tensors&... tensors) {
  (visit(tensors, access), ...);
}

}  // namespace retape::kernels

namespace retape::detail {

using Uses = SmallVector<kernels::Use, 16>;

template <auto... Members, class T>
void add_uses(Uses& uses, const T& argument, kernels::Access access) {
  using kernels::Access;
  const auto add = [&](const Tensor& tensor, Access given) {
    const bool is_listed = sizeof...(Members) == 0 || ((&tensor == &(argument.*Members)) || ...);
    if (tensor.defined()) {
      uses.push_back({tensor.impl().storage.get(), is_listed ? given : Access::read});
    }
  };
  if constexpr (std::is_same_v<T, Tensor>) {
    add(argument, access);
  } else if constexpr (std::is_same_v<T, kernels::Plan>) {
    for (int i = 0; i < argument.count; ++i) {
      uses.push_back({argument.operands[i].storage, i == 0 ? access : Access::read});
    }
  } else if constexpr (std::is_same_v<T, kernels::ReductionPlan>) {
    add_uses(uses, argument.kept, access);
  } else if constexpr (requires { visit_tensors(argument, access, add); }) {
    visit_tensors(argument, access, add);
  } else {
    static_assert(std::is_trivially_destructible_v<T>, "give this argument a visit_tensors");
  }
}

template <class Declared>
struct KernelParameter {
  using Type = Declared;
  static void add(Uses& uses, const Type& argument) {
    add_uses(uses, argument, kernels::Access::read);
  }
};

template <class T, auto... Members>
struct KernelParameter<kernels::Out<T, Members...>> {
  using Type = const T&;
  static void add(Uses& uses, Type argument) {
    add_uses<Members...>(uses, argument, kernels::Access::write);
  }
};

template <class T, auto... Members>
struct KernelParameter<kernels::InOut<T, Members...>> {
  using Type = const T&;
  static void add(Uses& uses, Type argument) {
    add_uses<Members...>(uses, argument, kernels::Access::update);
  }
};

}  // namespace retape::detail
