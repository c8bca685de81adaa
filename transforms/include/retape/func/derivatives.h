#pragma once

#include <cstddef>
#include <tuple>
#include <utility>

#include "retape/func/detail/call.h"

// Derivatives of functions whose arguments and results are tensors, StateDicts, or tuples and
// vectors of them. The numbers in angle brackets are torch.func's argnums: `grad<1>(f)` is the
// gradient by the second argument, and `grad<0, 1>(f)` gives a tuple. Without any, it is the first.
// No tensor's grad() changes. A result requires grad if something that it depends on does.

namespace retape {
namespace detail {

struct NoOptions {};

template <class Argnums, bool with_value>
struct Grad {
  template <class F, class... Args>
  static auto call(F& function, NoOptions /*none*/, Args&... arguments) {
    const auto flat = flat_call<Argnums>(function, arguments...);
    const auto [outputs, grads] = detail::grad_and_value(flat, flat.inputs());
    Unflattener parts(grads);
    if constexpr (with_value) {
      return std::pair{flat.as_inputs(parts), flat.with_aux(outputs.values[0], outputs)};
    } else {
      return flat.with_aux(flat.as_inputs(parts), outputs);
    }
  }
};

template <class Argnums, bool is_forward>
struct Jacobian {
  template <class F, class... Args>
  static auto call(F& function, const func::JacobianOptions& options, Args&... arguments) {
    const auto flat = flat_call<Argnums>(function, arguments...);
    const auto [outputs, blocks] = (is_forward ? jacfwd : jacrev)(flat, flat.inputs(), options);
    return flat.with_aux(flat.as_jacobian(blocks), outputs);
  }
};

}  // namespace detail

namespace func {

/// The gradient of a function that returns a real 0-d tensor. If the function returns a WithAux, so
/// does this, with the gradient as its value.
///
///     rt::Tensor slope = rt::func::grad([](const rt::Tensor& x) { return x.sin().sum(); })(x);
template <size_t... Argnums, class F>
auto grad(F function) {
  using Body = detail::Grad<detail::Positions<Argnums...>, false>;
  return detail::Transformed<Body, F, detail::NoOptions>(std::move(function), {});
}

/// As grad, but it gives a pair of the gradient and what the function returned.
template <size_t... Argnums, class F>
auto grad_and_value(F function) {
  using Body = detail::Grad<detail::Positions<Argnums...>, true>;
  return detail::Transformed<Body, F, detail::NoOptions>(std::move(function), {});
}

/// The Jacobian of a function of real tensors, a row for each backward pass. It has the form of the
/// function's value, with the form of the inputs in the place of each tensor. A block has the
/// output's dims first. It suits functions with fewer outputs than inputs.
template <size_t... Argnums, class F>
auto jacrev(F function, const JacobianOptions& options = {}) {
  using Body = detail::Jacobian<detail::Positions<Argnums...>, false>;
  return detail::Transformed<Body, F, JacobianOptions>(std::move(function), options);
}

/// As jacrev, but in forward mode, a column for each input element. It suits functions with no
/// more inputs than outputs.
template <size_t... Argnums, class F>
auto jacfwd(F function, const JacobianOptions& options = {}) {
  using Body = detail::Jacobian<detail::Positions<Argnums...>, true>;
  return detail::Transformed<Body, F, JacobianOptions>(std::move(function), options);
}

/// The second derivatives, as jacfwd of jacrev.
template <size_t... Argnums, class F>
auto hessian(F function, const JacobianOptions& options = {}) {
  return func::jacfwd<Argnums...>(func::jacrev<Argnums...>(std::move(function), options), options);
}

/// A pair of `function(primals...)` and its pullback. That takes cotangents in the form of the
/// function's value, and gives the vector-Jacobian product for the only primal, or a tuple of them.
/// It can be called many times.
///
///     auto [y, pullback] = rt::func::vjp(f, x);
///     rt::Tensor row = pullback(v);
template <class F, class... Primals>
auto vjp(F&& function, const Primals&... primals) {
  const auto flat = detail::flat_call<std::index_sequence_for<Primals...>>(function, primals...);
  const detail::Linearized at = detail::linearize(flat, flat.inputs());
  const auto value = flat.as_value(at.outputs.values);
  auto pullback = [pull = at.pullback, value,
                   model = flat.chosen()](const decltype(value)& cotangents) {
    detail::Tensors seeds;
    detail::flatten_like("vjp", value, cotangents, seeds);
    return detail::Unflattener(pull(seeds)).like(model);
  };
  return std::pair{flat.with_aux(value, at.outputs), std::move(pullback)};
}

/// A pair of `function(primals...)` and its derivative in the direction of `tangents`, in forward
/// mode. The tangents have the forms, shapes and devices of the primals.
///
///     auto [y, slope] = rt::func::jvp(f, std::tuple{x, w}, std::tuple{dx, dw});
template <class F, class... Primals>
auto jvp(F&& function, const std::tuple<Primals...>& primals,
         const std::tuple<Primals...>& tangents) {
  const auto flat = std::apply(
      [&](const auto&... each) {
        return detail::flat_call<std::index_sequence_for<Primals...>>(function, each...);
      },
      primals);
  detail::Tensors directions;
  detail::flatten_like("jvp", primals, tangents, directions);
  const auto [outputs, slopes] = detail::push_forward(flat, flat.inputs(), directions);
  return std::pair{flat.with_aux(flat.as_value(outputs.values), outputs), flat.as_value(slopes)};
}

/// The same for a function of one argument.
template <class F, class Primal>
  requires(!detail::is_instance<Primal, std::tuple>)
auto jvp(F&& function, const Primal& primal, const Primal& tangent) {
  return func::jvp(function, std::tuple<Primal>(primal), std::tuple<Primal>(tangent));
}

}  // namespace func
}  // namespace retape
