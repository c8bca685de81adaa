#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <type_traits>
#include <utility>

#include "retape/core/api.h"
#include "retape/core/tensor_list.h"
#include "retape/ops/context.h"
#include "retape/ops/rules.h"

// An op is a copyable struct whose fields are its attributes. They hold what the caller said, and
// nothing derived from the inputs' shapes, so that the op can run again on another batch:
//
//     struct Scale {
//       static constexpr const char* name = "scale";
//       double factor;
//       Tensor forward(const Tensor& x) const { return x * factor; }
//       TensorList backward(const Context& c) const { return c.grad() * factor; }
//     };
//     Tensor y = rt::call(Scale{2}, x);
//
// forward    takes its tensors one by one or as Inputs, checks them, and returns a Tensor or a
//            TensorList. Nothing inside it is recorded. It may take a ForwardContext& first, which
//            then takes the place of update and save.
// update     is the in-place form, if there is one: it checks, then writes to its first input.
// save       names the inputs and results that backward will read, if any. It runs on the node's
//            own copy of the struct, and may note there what backward must know of the inputs.
// backward   returns one gradient for each input. It may leave them broadcast or in a wider dtype.
//            An op without one says `static constexpr bool no_derivative = true;`.
// tangent    returns the tangent of each result for forward mode, undefined where it is zero. It
//            may leave them broadcast or in a wider dtype. Without it, they are derived from
//            backward.
// batch      runs the op on all the samples of a vmap, and returns results that have them along
//            dim 0. Without it, or if it returns an empty list, the op runs once for each sample.
// view_of    of a view op, makes the same view of another tensor of the input's shape, or returns
//            an undefined one. Reads through the view then add straight to the input's gradient.
// compose    takes the place of all those, in an op that only calls other ops. It lets an
//            interceptor see the call whole, and gives the op's rules a place.
// attributes  lists them by name to an AttributeVisitor, from which ONNX export reads them.
// can_run_later  of an op with attributes that works on raw memory, says whether a copy of the
//            struct stays valid after the call. Only then does rt::compile replay the op.
//
// An absent input, such as a missing bias, is an undefined tensor.
//
// Optional constants:
//
// once_differentiable   backward works on raw memory, so it throws under create_graph
// optional_inputs       of a built-in op, a bit for each input that may be undefined
// returns_views         the results show the first input's elements
// mixes_devices         the op itself checks where its inputs are
// statistics            how many of the last results only serve backward and have no gradient
// gives_constants       no result has a gradient, so the op is never recorded and has no backward
// linear                the op is linear in all its inputs together, and so is its own tangent
//                       rule; a function of that name may decide by the attributes
// index_inputs          of a linear op, a bit for each index or mask; bit 31 covers all later ones
// batching              one of the usual batching rules, in place of `batch`
// random                of a built-in op: it draws random numbers, so vmap's randomness applies
// internal              it exists for the transforms alone, and so is not in the registry
// autocast              the AutocastRule for its floating-point inputs

namespace retape {

class AttributeVisitor;

/// What an Autocast scope casts an op's inputs to. It leaves float64, plain numbers and in-place
/// forms alone.
enum class AutocastRule : uint8_t {
  none,
  lower_precision,  ///< the scope's 16-bit dtype
  float32,
  float32_off_cpu,  ///< as float32, except on the CPU
  promote,          ///< float32 if their dtypes differ
};

/// An op's forward and backward with its type erased. Each function takes the op struct first.
struct OpInfo {
  const char* name = "";
  TensorList (*forward)(const void*, Inputs) = nullptr;
  TensorList (*forward_in_context)(const void*, ForwardContext&, Inputs) = nullptr;
  TensorList (*compose)(const void*, Inputs) = nullptr;
  void (*update)(const void*, Inputs) = nullptr;
  void (*save)(void*, Saver&) = nullptr;
  TensorList (*backward)(const void*, const Context&) = nullptr;
  TensorList (*tangent)(const void*, const TangentContext&) = nullptr;
  TensorList (*batch)(const void*, const BatchContext&) = nullptr;
  Tensor (*view_of)(const void*, const Tensor&) = nullptr;
  void (*attributes)(const void*, AttributeVisitor&) = nullptr;
  bool (*can_run_later)(const void*) = nullptr;
  bool (*is_linear)(const void*) = nullptr;

  size_t size = 0;  ///< zero for a struct that has nothing to copy or destroy
  void (*copy)(const void*, void* into) = nullptr;
  void (*destroy)(void*) = nullptr;

  uint32_t optional_inputs = 0;
  uint32_t index_inputs = 0;
  int statistics = 0;
  bool once_differentiable = false;
  bool returns_views = false;
  bool mixes_devices = false;
  bool gives_constants = false;
  bool random = false;
  bool internal = false;
  Batching batching = Batching::none;
  AutocastRule autocast = AutocastRule::none;
};

namespace detail {

/// The one path that every op takes: intercept, check, run, record.
RETAPE_API TensorList dispatch(const OpInfo& info, const void* op, Inputs inputs);
RETAPE_API void dispatch_in_place(const OpInfo& info, const void* op, Inputs inputs,
                                  Interceptor* intercepted_by = nullptr);

template <class R, class... Args>
R (*as_plain(R (*)(Args...)))(Args...);
template <class R, class Op, class... Args>
R (*as_plain(R (Op::*)(Args...) const))(Args...);

template <class Function>
struct Parameters;
template <class R, class... Args>
struct Parameters<R (*)(Args...)> {
  static constexpr bool have_context = (std::is_same_v<Args, ForwardContext&> || ...);
  static constexpr bool have_list = (std::is_same_v<std::decay_t<Args>, Inputs> || ...);
  static constexpr size_t tensors = sizeof...(Args) - (have_context ? 1 : 0);
};

template <auto function>
using ParametersOf = Parameters<decltype(as_plain(function))>;

// Calls `function` with the inputs as one list if it takes that, and otherwise one by one.
template <auto function, class Op, class... Leading>
decltype(auto) call_with(const Op& op, Inputs inputs, Leading&... leading) {
  const auto invoke = [&](const auto&... args) -> decltype(auto) {
    if constexpr (std::is_member_function_pointer_v<decltype(function)>) {
      return (op.*function)(leading..., args...);
    } else {
      return function(leading..., args...);
    }
  };
  if constexpr (ParametersOf<function>::have_list) {
    return invoke(inputs);
  } else {
    return [&]<size_t... I>(std::index_sequence<I...>) -> decltype(auto) {
      RETAPE_CHECK(inputs.size() == sizeof...(I), ValueError, "{}: expected {} inputs, got {}",
                   Op::name, sizeof...(I), inputs.size());
      return invoke(inputs[I]...);
    }(std::make_index_sequence<ParametersOf<function>::tensors>());
  }
}

template <class Op>
consteval OpInfo describe() {
  static_assert(alignof(Op) <= alignof(std::max_align_t));
  constexpr bool is_stateless = std::is_empty_v<Op> && std::is_trivially_copyable_v<Op>;
  OpInfo info{.name = Op::name, .size = is_stateless ? 0 : sizeof(Op)};
  info.copy = [](const void* op, void* into) {
    if (!is_stateless) ::new (into) Op(*static_cast<const Op*>(op));
  };
  info.destroy = [](void* op) { static_cast<Op*>(op)->~Op(); };
  if constexpr (requires { requires ParametersOf<&Op::forward>::have_context; }) {
    static_assert(!requires { &Op::save; }, "a forward with a ForwardContext saves through it");
    info.forward_in_context = [](const void* op, ForwardContext& context,
                                 Inputs inputs) -> TensorList {
      return call_with<&Op::forward>(*static_cast<const Op*>(op), inputs, context);
    };
  } else if constexpr (requires { &Op::forward; }) {
    info.forward = [](const void* op, Inputs inputs) -> TensorList {
      return call_with<&Op::forward>(*static_cast<const Op*>(op), inputs);
    };
  } else if constexpr (requires { &Op::compose; }) {
    info.compose = [](const void* op, Inputs inputs) -> TensorList {
      return call_with<&Op::compose>(*static_cast<const Op*>(op), inputs);
    };
  }
  if constexpr (requires { &Op::update; }) {
    info.update = [](const void* op, Inputs inputs) {
      call_with<&Op::update>(*static_cast<const Op*>(op), inputs);
    };
  }
  if constexpr (requires { &Op::save; }) {
    info.save = [](void* op, Saver& saver) { static_cast<Op*>(op)->save(saver); };
  }
  constexpr bool is_constant = requires { requires Op::gives_constants; };
  constexpr bool is_composed = requires { &Op::compose; } && !requires { &Op::forward; };
  info.gives_constants = is_constant;
  if constexpr (!is_constant && !is_composed && !requires { requires Op::no_derivative; }) {
    static_assert(requires { &Op::backward; }, "give the op a backward, or say no_derivative");
    info.backward = [](const void* op, const Context& context) -> TensorList {
      return static_cast<const Op*>(op)->backward(context);
    };
  }
  if constexpr (requires(const Op& op, const TangentContext& given) { op.tangent(given); }) {
    info.tangent = [](const void* op, const TangentContext& tangents) -> TensorList {
      return static_cast<const Op*>(op)->tangent(tangents);
    };
  }
  if constexpr (requires(const Op& op, const BatchContext& given) { op.batch(given); }) {
    info.batch = [](const void* op, const BatchContext& batch) -> TensorList {
      return static_cast<const Op*>(op)->batch(batch);
    };
  }
  if constexpr (requires { &Op::view_of; }) {
    info.view_of = [](const void* op, const Tensor& other) -> Tensor {
      return static_cast<const Op*>(op)->view_of(other);
    };
  }
  if constexpr (requires(const Op& op, AttributeVisitor& visitor) { op.attributes(visitor); }) {
    info.attributes = [](const void* op, AttributeVisitor& visitor) {
      static_cast<const Op*>(op)->attributes(visitor);
    };
  }
  if constexpr (requires { &Op::can_run_later; }) {
    info.can_run_later = [](const void* op) { return static_cast<const Op*>(op)->can_run_later(); };
  }
  if constexpr (requires { Op::once_differentiable; }) {
    info.once_differentiable = Op::once_differentiable;
  }
  if constexpr (requires { Op::optional_inputs; }) info.optional_inputs = Op::optional_inputs;
  if constexpr (requires { Op::index_inputs; }) info.index_inputs = Op::index_inputs;
  if constexpr (requires { Op::statistics; }) info.statistics = Op::statistics;
  if constexpr (requires { Op::returns_views; }) info.returns_views = Op::returns_views;
  if constexpr (requires { Op::mixes_devices; }) info.mixes_devices = Op::mixes_devices;
  if constexpr (requires { requires Op::linear; }) {
    info.is_linear = [](const void*) { return true; };
  } else if constexpr (requires(const Op& op) { bool{op.linear()}; }) {
    info.is_linear = [](const void* op) { return static_cast<const Op*>(op)->linear(); };
  }
  if constexpr (requires { requires Op::random; }) info.random = true;
  if constexpr (requires { requires Op::internal; }) info.internal = true;
  if constexpr (requires { Batching{Op::batching}; }) info.batching = Op::batching;
  if constexpr (requires { AutocastRule{Op::autocast}; }) info.autocast = Op::autocast;
  return info;
}

}  // namespace detail

template <class Op>
inline constexpr OpInfo op_info = detail::describe<Op>();

/// Runs an op, records it if an input requires grad, and returns all its results.
template <class Op>
TensorList call_all(const Op& op, Inputs inputs) {
  return detail::dispatch(op_info<Op>, &op, inputs);
}

/// Likewise, and returns the first result.
template <class Op, class... Rest>
  requires requires { Op::name; }
Tensor call(const Op& op, const Tensor& first, const Rest&... rest) {
  const Tensor* const inputs[] = {&first, &rest...};
  return std::move(call_all(op, Inputs(inputs))[0]);
}

/// Likewise for an op without inputs.
template <class Op>
  requires requires { Op::name; }
Tensor call(const Op& op) {
  return std::move(call_all(op, InputList())[0]);
}

/// Runs an op's `update` on its first input.
template <class Op>
void call_in_place(const Op& op, Inputs inputs) {
  detail::dispatch_in_place(op_info<Op>, &op, inputs);
}

template <class Op, class... Rest>
const Tensor& call_in_place(const Op& op, const Tensor& target, const Rest&... rest) {
  const Tensor* const inputs[] = {&target, &rest...};
  call_in_place(op, Inputs(inputs));
  return target;  // NOLINT(bugprone-return-const-ref-from-parameter): as in-place methods do
}

/// For a batching rule: runs `op` on these inputs, in place if the batched call is.
template <class Op>
TensorList call_for(const BatchContext& batch, const Op& op, Inputs inputs) {
  if (!batch.in_place()) return call_all(op, inputs);
  call_in_place(op, inputs);
  return inputs[0];
}

}  // namespace retape
