#pragma once

#include "retape/autograd/thread_state.h"
#include "retape/ops/op.h"

namespace retape::detail {

/// As `call`, for an op with a `compose`. Without an interceptor it is a plain function call.
template <class Op, class... Rest>
Tensor call_composition(const Op& op, const Tensor& first, const Rest&... rest) {
  return thread_state.interceptor ? call(op, first, rest...) : op.compose(first, rest...);
}

}  // namespace retape::detail
