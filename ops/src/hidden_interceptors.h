#pragma once

#include "retape/autograd/thread_state.h"
#include "retape/ops/interceptor.h"

namespace retape::detail {

/// Until the end of the scope, some of this thread's interceptors see nothing. The others keep
/// their order.
class HiddenInterceptors {
 public:
  explicit HiddenInterceptors(FunctionRef<bool(const Interceptor&)> hides) {
    for (Interceptor* next = first_; next; next = next->outer()) {
      if (hides(*next)) hidden_.push_back(next);
    }
    for (Interceptor* interceptor : hidden_) interceptor->hidden_ = true;
    if (first_ && first_->hidden_) thread_state.interceptor = first_->outer();
  }
  HiddenInterceptors(const HiddenInterceptors&) = delete;
  HiddenInterceptors& operator=(const HiddenInterceptors&) = delete;
  ~HiddenInterceptors() {
    for (Interceptor* interceptor : hidden_) interceptor->hidden_ = false;
    thread_state.interceptor = first_;
  }

 private:
  Interceptor* first_ = thread_state.interceptor;
  SmallVector<Interceptor*, 4> hidden_;
};

/// Until the end of the scope, ops run as if the thread were in no vmap and no dual level.
class OutsideLevels {
 private:
  Override<TransformCounts> none_{thread_state.transforms, {}};
  HiddenInterceptors levels_{[](const Interceptor& each) { return each.is_transform(); }};
};

/// Until the end of the scope, ops are seen by those interceptors from `first` outwards that see
/// inside a backward.
class InsideBackward {
 public:
  explicit InsideBackward(Interceptor* first) : from_first_(thread_state.interceptor, first) {}

 private:
  Override<Interceptor*> from_first_;
  HiddenInterceptors others_{[](const Interceptor& each) { return !each.sees_inside_backward(); }};
};

}  // namespace retape::detail
