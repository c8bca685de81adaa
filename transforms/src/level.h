#pragma once

#include <cstdint>
#include <optional>

#include "retape/autograd/list_function.h"
#include "retape/autograd/thread_state.h"
#include "retape/ops/autocast.h"
#include "retape/ops/interceptor.h"

namespace retape::transforms {

using detail::Override;
using detail::Ref;
using detail::Tensors;
using detail::thread_state;

/// One vmap or one dual level, open for as long as the object lives. Ops reach the innermost level
/// first, and each level calls the ops that the ones around it see.
class Level : public Interceptor {
 public:
  Level(const Level&) = delete;
  Level& operator=(const Level&) = delete;
  ~Level() override { --count_; }

  /// Rises from level to level across all threads, so an inner level has the higher one.
  uint64_t serial() const { return serial_; }

  /// The innermost level that sees this thread's ops now, and the one around this one. Or null.
  static Level* innermost() { return first_from(thread_state.interceptor); }
  Level* enclosing() const { return first_from(outer()); }

  /// Gives `alias`, which has a new alias_id, what this level keeps for `original`.
  virtual void share(const Tensor& original, const Tensor& alias, bool keeps_history) = 0;

  /// Whether it was given a tangent that requires grad, which no primal's history would show.
  virtual bool has_recorded_tangents() const { return false; }

 protected:
  /// `count` is the thread's count of such levels.
  explicit Level(int& count);

  /// Handles a call, unless that is of a program's own op on batched tensors.
  virtual TensorList transform(const OpCall& call) = 0;

 private:
  static Level* first_from(Interceptor* next);

  TensorList forward(const OpCall& call) final;
  TensorList backward(const OpInfo& op, const Context& context,
                      FunctionRef<TensorList()> run) final;
  bool sees_inside_backward() const final { return true; }
  bool is_transform() const final { return true; }

  int& count_;
  uint64_t serial_;
  InterceptorScope scope_{*this};
  std::optional<Autocast> autocasts_[device_type_count];
};

/// Until the end of the scope, ops go first to this interceptor.
class SeenFrom : Override<Interceptor*> {
 public:
  explicit SeenFrom(Interceptor* first) : Override(thread_state.interceptor, first) {}
};

/// Whether a program has defined the op, so that its backward may work on raw memory.
bool is_custom(const OpInfo& op);

/// Whether any level that sees this thread's ops has_recorded_tangents.
bool are_tangents_recorded();

}  // namespace retape::transforms
