#pragma once

#include <string_view>
#include <type_traits>
#include <utility>

#include "retape/autograd/list_function.h"
#include "retape/core/callback.h"
#include "retape/ops/op.h"

namespace retape {

struct CustomOpOptions {
  /// The backward works on raw memory, so it throws under create_graph instead of giving zeros.
  bool once_differentiable = false;
  /// The rule for forward mode. Without one, the tangents are derived from the backward.
  Callback<TensorList(const TangentContext&)> tangent = {};
  /// The rule for vmap. Without one, the op runs once for each sample.
  Callback<TensorList(const BatchContext&)> batch = {};
};

/// An op made of two functions. Copies share them.
class RETAPE_API CustomOp {
 public:
  using Forward = Callback<std::vector<Tensor>(ForwardContext&, const std::vector<Tensor>&)>;
  using Backward = Callback<TensorList(const Context&)>;

  /// `captures` says whether either function may hold anything.
  CustomOp(std::string_view name, Forward forward, Backward backward,
           const CustomOpOptions& options = {}, bool captures = true);

  /// The first result.
  template <class... Rest>
  Tensor operator()(const Tensor& first, const Rest&... rest) const {
    return all({first, rest...})[0];
  }

  std::vector<Tensor> all(const std::vector<Tensor>& inputs) const;

 private:
  const OpInfo* info_;
  Forward forward_;
  Backward backward_;
  CustomOpOptions options_;
  bool can_run_later_;
};

namespace detail {

template <class F, size_t... I>
consteval bool takes_tensors_alone(std::index_sequence<I...> /*positions*/) {
  if constexpr (std::is_invocable_v<F&, decltype(std::declval<const Tensors&>()[I])...>) {
    return true;
  } else if constexpr (sizeof...(I) < max_separate_inputs) {
    return takes_tensors_alone<F>(std::index_sequence<I..., sizeof...(I)>());
  } else {
    return std::is_invocable_v<F&, const Tensors&>;
  }
}

}  // namespace detail

/// An op for one-off use:
///
///     const auto cube = rt::custom_op(
///         "cube", [](const rt::Tensor& x) { return x * x * x; },
///         [](const rt::Context& c) { return 3 * c.input(0).square() * c.grad(); });
///
/// All inputs and results are saved, unless `forward` takes a `ForwardContext&` first and chooses.
template <class Forward, class Backward>
CustomOp custom_op(std::string_view name, Forward forward, Backward backward,
                   const CustomOpOptions& options = {}) {
  constexpr std::index_sequence<0> from_one;
  auto run = [=](ForwardContext& context, const detail::Tensors& inputs) mutable {
    if constexpr (detail::takes_tensors_alone<Forward>(from_one)) {
      context.save_everything();
      return detail::call_with_list(from_one, context.name(), forward, inputs);
    } else {
      return detail::call_with_list(from_one, context.name(), forward, inputs, context);
    }
  };
  return {name, std::move(run), std::move(backward), options,
          !detail::is_stateless<Forward> || !detail::is_stateless<Backward>};
}

}  // namespace retape
