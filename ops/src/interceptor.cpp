#include "retape/ops/interceptor.h"

#include "retape/autograd/thread_state.h"

namespace retape {

TensorList OpCall::run(Inputs with) const {
  if (!in_place) return detail::dispatch(op, attributes, with);
  detail::dispatch_in_place(op, attributes, with, intercepted_by);
  return with[0];
}

InterceptorScope::InterceptorScope(Interceptor& interceptor) : interceptor_(interceptor) {
  RETAPE_CHECK(!interceptor.active_, ValueError, "InterceptorScope: it is in use already");
  interceptor.active_ = true;
  interceptor.outer_ = std::exchange(detail::thread_state.interceptor, &interceptor);
}

InterceptorScope::~InterceptorScope() {
  // Scopes that are kept on the heap, as Python's are, may end in any order.
  Interceptor** link = &detail::thread_state.interceptor;
  while (*link && *link != &interceptor_) link = &(*link)->outer_;
  if (*link) *link = interceptor_.outer_;
  interceptor_.outer_ = nullptr;
  interceptor_.active_ = false;
}

}  // namespace retape
