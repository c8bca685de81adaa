#include "retape/ops/interceptor.h"

#include "retape/autograd/thread_state.h"

namespace retape {
namespace {

// Unlike the chain of interceptors, this list is not shortened while an op is on its way.
constinit thread_local InterceptorScope* newest_scope = nullptr;

}  // namespace

TensorList OpCall::run(Inputs with) const {
  if (!in_place) return detail::dispatch(op, attributes, with);
  detail::dispatch_in_place(op, attributes, with, intercepted_by);
  return with[0];
}

bool detail::is_differentiated(const Tensor& x) {
  return (thread_state.grad_enabled && x.requires_grad()) ||
         thread_state.transforms.dual_levels > 0;
}

detail::WithoutInterceptors::WithoutInterceptors()
    : innermost_(std::exchange(thread_state.interceptor, nullptr)) {}

detail::WithoutInterceptors::~WithoutInterceptors() { thread_state.interceptor = innermost_; }

InterceptorScope::InterceptorScope(Interceptor& interceptor)
    : interceptor_(interceptor), older_(newest_scope) {
  RETAPE_CHECK(!interceptor.active_, ValueError, "InterceptorScope: it is in use already");
  interceptor.active_ = true;
  interceptor.outer_ = std::exchange(detail::thread_state.interceptor, &interceptor);
  newest_scope = this;
}

void InterceptorScope::announce_fallback(const OpInfo& op) {
  for (const InterceptorScope* scope = newest_scope; scope; scope = scope->older_) {
    scope->interceptor_.falls_back(op);
  }
}

InterceptorScope::~InterceptorScope() {
  // Scopes that are kept on the heap, as Python's are, may end in any order.
  Interceptor** link = &detail::thread_state.interceptor;
  while (*link && *link != &interceptor_) link = &(*link)->outer_;
  if (*link) *link = interceptor_.outer_;
  interceptor_.outer_ = nullptr;
  interceptor_.active_ = false;
  InterceptorScope** place = &newest_scope;
  while (*place && *place != this) place = &(*place)->older_;
  if (*place) *place = older_;
}

}  // namespace retape
