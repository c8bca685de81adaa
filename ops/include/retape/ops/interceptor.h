#pragma once

#include "retape/core/api.h"
#include "retape/core/function_ref.h"
#include "retape/ops/op.h"

namespace retape {

/// An op about to run. `op.copy` makes a lasting copy of `attributes`, to run it again later.
struct RETAPE_API OpCall {
  const OpInfo& op;
  const void* attributes;
  Inputs inputs;
  bool in_place;

  /// Carries on, with these inputs or others. An in-place op returns its target.
  TensorList run(Inputs with) const;
};

/// Sees every op, forward and backward, that its thread runs while an InterceptorScope lasts. It
/// does not see the ops that those are built from, nor its own.
class RETAPE_API Interceptor {
 public:
  virtual ~Interceptor() = default;

  virtual TensorList forward(const OpCall& call) { return call.run(call.inputs); }
  virtual TensorList backward(const OpInfo& /*op*/, const Context& /*context*/,
                              FunctionRef<TensorList()> run) {
    return run();
  }

  /// The interceptor of the enclosing scope, which is next in line.
  Interceptor* outer() const { return outer_; }

 private:
  friend class InterceptorScope;
  Interceptor* outer_ = nullptr;
  bool active_ = false;
};

class RETAPE_API InterceptorScope {
 public:
  [[nodiscard("a guard needs a name, or it ends at once")]] explicit InterceptorScope(
      Interceptor& interceptor);
  InterceptorScope(const InterceptorScope&) = delete;
  InterceptorScope& operator=(const InterceptorScope&) = delete;
  ~InterceptorScope();

 private:
  Interceptor& interceptor_;
};

namespace detail {
/// Whether it is in the registry as one of retape's own ops.
RETAPE_API bool is_built_in(const OpInfo& op);
}  // namespace detail

}  // namespace retape
