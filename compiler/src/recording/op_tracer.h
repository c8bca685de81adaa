#pragma once

#include <unordered_map>
#include <unordered_set>

#include "recording/tracer.h"
#include "retape/ops/interceptor.h"

namespace retape::compiler {

/// The custom ops that a function's recordings have seen working on raw memory, or using tensors
/// that nothing else shows.
using RawOps = std::unordered_set<const OpInfo*>;

/// Sees what kernels do not show: the handles that a function uses, and its custom ops.
class OpTracer final : public Interceptor {
 public:
  OpTracer(Tracer& tracer, Reached& reached, RawOps& raw_ops)
      : tracer_(tracer), reached_(reached), raw_ops_(raw_ops) {}

  /// Whether it has added to the raw ops, so that the next recording will get further.
  bool has_learnt() const { return has_learnt_; }
  bool has_opaque_steps() const { return forward_count_ > 0; }

 private:
  TensorList forward(const OpCall& call) override;
  TensorList backward(const OpInfo& op, const Context& context,
                      FunctionRef<TensorList()> run) override;

  bool has_reached_unwatched(size_t first_buffer, Inputs inputs) const;
  TensorList run_watched(const OpInfo& op, Inputs inputs, FunctionRef<TensorList()> run);
  TensorList run_unseen(FunctionRef<TensorList()> run);
  TensorList opaque_forward(const OpCall& call);
  TensorList opaque_backward(size_t forward_step, const Context& context,
                             FunctionRef<TensorList()> run);
  Operand locate_result(const Tensor& result, bool is_written);

  Tracer& tracer_;
  Reached& reached_;
  RawOps& raw_ops_;
  bool has_learnt_ = false;
  int forward_count_ = 0;
  std::unordered_map<const autograd::Node*, size_t> forward_steps_;
};

}  // namespace retape::compiler
