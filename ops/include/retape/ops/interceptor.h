#pragma once

#include "retape/core/api.h"
#include "retape/core/function_ref.h"
#include "retape/ops/op.h"

namespace retape {
namespace detail {
class HiddenInterceptors;
}

/// An op about to run. `op.copy` makes a lasting copy of `attributes`, to run it again later.
struct RETAPE_API OpCall {
  const OpInfo& op;
  const void* attributes;
  Inputs inputs;
  bool in_place;
  Interceptor* intercepted_by = nullptr;  ///< the first that got an in-place call

  /// Carries on, with these inputs or others. An in-place op returns its target.
  TensorList run(Inputs with) const;
};

/// Sees every op, forward and backward, that its thread runs while an InterceptorScope lasts. Each
/// tensor that those ops use is the result of one of them, existed before, came from a file or a
/// DataLoader, or stands for a plain number. It does not see what a forward is built from, nor its
/// own ops.
class RETAPE_API Interceptor {
 public:
  virtual ~Interceptor() = default;

  virtual TensorList forward(const OpCall& call) { return call.run(call.inputs); }
  virtual TensorList backward(const OpInfo& /*op*/, const Context& /*context*/,
                              FunctionRef<TensorList()> run) {
    return run();
  }

  /// Whether `forward` gets a call of this composition, and not the ops that it is composed of.
  virtual bool sees_whole(const OpInfo& /*composition*/) const { return false; }

  /// Whether `forward` also gets the ops inside a backward, which then uses no fused kernel. If a
  /// backward needs what an in-place op overwrites, `forward` gets that clone during the op's
  /// `run`.
  virtual bool sees_inside_backward() const { return false; }

  /// Hears that a transform has no rule for an op, and so runs it in a loop. Every interceptor of
  /// the thread hears of that, inside a backward too.
  virtual void falls_back(const OpInfo& /*op*/) {}

  /// Whether it is a level of vmap or of forward mode.
  virtual bool is_transform() const { return false; }

  /// The interceptor of an enclosing scope that is next in line.
  Interceptor* outer() const { return outer_ && outer_->hidden_ ? outer_->outer() : outer_; }

 private:
  friend class InterceptorScope;
  friend class detail::HiddenInterceptors;
  Interceptor* outer_ = nullptr;
  bool hidden_ = false;
  bool active_ = false;
};

class RETAPE_API InterceptorScope {
 public:
  [[nodiscard("a guard needs a name, or it ends at once")]] explicit InterceptorScope(
      Interceptor& interceptor);
  InterceptorScope(const InterceptorScope&) = delete;
  InterceptorScope& operator=(const InterceptorScope&) = delete;
  ~InterceptorScope();

  /// Calls `falls_back` on the interceptor of each scope that is open on this thread.
  static void announce_fallback(const OpInfo& op);

 private:
  Interceptor& interceptor_;
  InterceptorScope* older_;
};

namespace detail {
/// Takes this thread's interceptors away until the end of the scope.
class RETAPE_API WithoutInterceptors {
 public:
  WithoutInterceptors();
  WithoutInterceptors(const WithoutInterceptors&) = delete;
  WithoutInterceptors& operator=(const WithoutInterceptors&) = delete;
  ~WithoutInterceptors();

 private:
  Interceptor* innermost_;
};

/// Whether it is in the registry as one of retape's own ops.
RETAPE_API bool is_built_in(const OpInfo& op);

/// Checks and records a call as usual, but lets `work` stand in for the op's forward or update. It
/// runs in the caller's grad mode, and returns new handles, or anything for an update.
TensorList dispatch_through(const OpCall& call, FunctionRef<TensorList()> work);

/// Whether derivatives of `x` may be taken, by the tape or by forward mode.
bool is_differentiated(const Tensor& x);

/// As as_strided, with an offset from that of `x`, so that it does not matter where `x` lies.
Tensor restrided(const Tensor& x, const Shape& shape, const Strides& strides, int64_t shift);
}  // namespace detail

}  // namespace retape
