#pragma once

#include <algorithm>
#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector>

#include "retape/autograd/list_function.h"
#include "retape/autograd/thread_state.h"
#include "retape/ops/op.h"

// Calls of compositions. Without an interceptor, each is a plain function call.

namespace retape::detail {

/// As `call`, for a struct with a `compose`.
template <class Op, class... Rest>
Tensor call_composition(const Op& op, const Tensor& first, const Rest&... rest) {
  return thread_state.interceptor ? call(op, first, rest...) : op.compose(first, rest...);
}

template <size_t N>
struct OpName {
  consteval OpName(const char (&literal)[N]) { std::ranges::copy(literal, text); }
  char text[N] = {};
};

template <OpName op, class Body>
struct LambdaComposition {
  static constexpr const char* name = op.text;
  Body body;

  TensorList compose(Inputs inputs) const { return body(inputs); }
};

/// Runs `body(tensors...)` as a composition without rules. A function that derives sizes from its
/// inputs' shapes needs this, so that a recorded call of it can run again on other shapes. `body`
/// captures the other arguments by value, and returns a Tensor or a TensorList.
template <OpName op, class Body, class... Tensors>
auto composed(const Body& body, const Tensors&... tensors) {
  using Result = decltype(body(tensors...));
  if (!thread_state.interceptor) return body(tensors...);
  const auto of_list = [body](Inputs inputs) -> TensorList {
    return [&]<size_t... I>(std::index_sequence<I...>) {
      return body(inputs[I]...);
    }(std::index_sequence_for<Tensors...>());
  };
  TensorList results =
      call_all(LambdaComposition<op, decltype(of_list)>{of_list}, InputList(tensors...));
  if constexpr (std::is_same_v<Result, Tensor>) {
    return Result(std::move(results[0]));
  } else {
    return results;
  }
}

/// Likewise for a body that takes a vector of tensors and returns one.
template <OpName op, class Body>
std::vector<Tensor> composed_of_list(const Body& body, const std::vector<Tensor>& tensors) {
  if (!thread_state.interceptor) return body(tensors);
  const auto of_list = [body](Inputs inputs) {
    std::vector<Tensor> given;
    for (const Tensor& input : inputs) given.push_back(input);
    TensorList results;
    for (Tensor& result : body(given)) results.push_back(std::move(result));
    return results;
  };
  return as_tensors(
      call_all(LambdaComposition<op, decltype(of_list)>{of_list}, InputList().add_all(tensors)));
}

}  // namespace retape::detail
