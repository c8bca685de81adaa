#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <span>
#include <utility>

#include "retape/core/api.h"
#include "retape/core/tensor_list.h"

// An op is a copyable struct whose fields are its attributes:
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
//            TensorList. Nothing inside it is recorded.
// update     is the in-place form, if there is one: it checks, then writes to its first input.
// save       names the inputs and results that backward will read, if any.
// backward   returns one gradient for each input. It may leave them broadcast or in a wider dtype.
//            An op without one says `static constexpr bool no_derivative = true;`.
//
// Optional constants:
//
// optional_inputs   a bit for each input that may be undefined
// returns_views     the results show the first input's elements
// mixes_devices     the op itself checks where its inputs are
// statistics        how many of the last results only serve backward and have no gradient

namespace retape {
namespace detail {
class OpNode;
}

/// What an op's `save` is given.
class RETAPE_API Saver {
 public:
  Saver(detail::OpNode& node, Inputs inputs, bool in_place)
      : node_(node), inputs_(inputs), in_place_(in_place) {}

  int64_t input_count() const { return inputs_.size(); }
  /// Whether input `index` requires grad.
  bool wants(int64_t index) const;
  void input(int64_t index);
  void output(int64_t index = 0);

 private:
  detail::OpNode& node_;
  Inputs inputs_;
  bool in_place_;
};

/// What an op's `backward` is given.
class RETAPE_API Context {
 public:
  Context(detail::OpNode& node, std::span<Tensor> grads, std::span<const bool> wanted);

  /// The gradient of a result; zeros if that result was not used.
  const Tensor& grad(int64_t index = 0) const;
  bool has_grad(int64_t index) const { return grads_[index].defined(); }

  /// What `save` kept. Throws if it has been changed in place since.
  const Tensor& input(int64_t index) const;
  const Tensor& output(int64_t index = 0) const;

  int64_t input_count() const { return static_cast<int64_t>(wanted_.size()); }
  bool wants(int64_t index) const { return wanted_[index]; }

  /// Known without saving, for an input whose gradient is wanted.
  const Shape& shape(int64_t index) const;
  DType dtype(int64_t index) const;
  Device device(int64_t index) const;

  /// True under create_graph, when the gradients must be computed in differentiable ops.
  bool recording() const { return recording_; }

 private:
  const Tensor& saved(int64_t slot) const;

  detail::OpNode& node_;
  std::span<Tensor> grads_;
  std::span<const bool> wanted_;
  bool recording_;
  mutable detail::SmallVector<Tensor, 4> with_history_;
};

/// An op's forward and backward with its type erased. Each function takes the op struct first.
struct OpInfo {
  const char* name = "";
  TensorList (*forward)(const void*, Inputs) = nullptr;
  void (*update)(const void*, Inputs) = nullptr;
  void (*save)(const void*, Saver&) = nullptr;
  TensorList (*backward)(const void*, const Context&) = nullptr;

  size_t size = 0;
  void (*copy)(const void*, void* into) = nullptr;
  void (*destroy)(void*) = nullptr;

  uint32_t optional_inputs = 0;
  int statistics = 0;
  bool returns_views = false;
  bool mixes_devices = false;
};

namespace detail {

/// The one path that every op takes: intercept, check, run, record.
RETAPE_API TensorList dispatch(const OpInfo& info, const void* op, Inputs inputs);
RETAPE_API void dispatch_in_place(const OpInfo& info, const void* op, Inputs inputs);

template <class R, class... Args>
std::index_sequence_for<Args...> parameter_indices(R (*)(Args...));
template <class R, class Op, class... Args>
std::index_sequence_for<Args...> parameter_indices(R (Op::*)(Args...) const);

// Calls `function` with the inputs as one list if it takes that, and otherwise one by one.
template <auto function, class Op>
decltype(auto) call_with(const Op& op, Inputs inputs) {
  const auto invoke = [&](const auto&... args) -> decltype(auto) {
    if constexpr (std::is_member_function_pointer_v<decltype(function)>) {
      return (op.*function)(args...);
    } else {
      return function(args...);
    }
  };
  if constexpr (requires { (op.*function)(inputs); } || requires { function(inputs); }) {
    return invoke(inputs);
  } else {
    return [&]<size_t... I>(std::index_sequence<I...>) -> decltype(auto) {
      RETAPE_CHECK(inputs.size() == sizeof...(I), ValueError, "{}: expected {} inputs, got {}",
                   Op::name, sizeof...(I), inputs.size());
      return invoke(inputs[I]...);
    }(decltype(parameter_indices(function))());
  }
}

template <class Op>
consteval OpInfo describe() {
  static_assert(alignof(Op) <= alignof(std::max_align_t));
  OpInfo info{.name = Op::name, .size = sizeof(Op)};
  info.copy = [](const void* op, void* into) { ::new (into) Op(*static_cast<const Op*>(op)); };
  info.destroy = [](void* op) { static_cast<Op*>(op)->~Op(); };
  if constexpr (requires { &Op::forward; }) {
    info.forward = [](const void* op, Inputs inputs) -> TensorList {
      return call_with<&Op::forward>(*static_cast<const Op*>(op), inputs);
    };
  }
  if constexpr (requires { &Op::update; }) {
    info.update = [](const void* op, Inputs inputs) {
      call_with<&Op::update>(*static_cast<const Op*>(op), inputs);
    };
  }
  if constexpr (requires { &Op::save; }) {
    info.save = [](const void* op, Saver& saver) { static_cast<const Op*>(op)->save(saver); };
  }
  if constexpr (!requires { requires Op::no_derivative; }) {
    static_assert(requires { &Op::backward; }, "give the op a backward, or say no_derivative");
    info.backward = [](const void* op, const Context& context) -> TensorList {
      return static_cast<const Op*>(op)->backward(context);
    };
  }
  if constexpr (requires { Op::optional_inputs; }) info.optional_inputs = Op::optional_inputs;
  if constexpr (requires { Op::statistics; }) info.statistics = Op::statistics;
  if constexpr (requires { Op::returns_views; }) info.returns_views = Op::returns_views;
  if constexpr (requires { Op::mixes_devices; }) info.mixes_devices = Op::mixes_devices;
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
Tensor call(const Op& op, const Tensor& first, const Rest&... rest) {
  const Tensor* const inputs[] = {&first, &rest...};
  return std::move(call_all(op, Inputs(inputs))[0]);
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

}  // namespace retape
