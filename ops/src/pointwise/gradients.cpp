// The backward and the tangent rule that all pointwise ops share.

#include "op_node.h"
#include "pointwise/evaluate.h"
#include "pointwise/one_run.h"
#include "pointwise/operands.h"
#include "retape/autograd/history.h"
#include "retape/autograd/thread_state.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "retape/ops/interceptor.h"
#include "retape/ops/operators.h"
#include "retape/pointwise/all.h"

namespace retape::detail {
namespace {

Tensor fused_gradient(const PointwiseSpec& spec, const Context& context, int index,
                      Inputs arguments, bool may_reuse) {
  const Tensor& grad = arguments[0];
  DType dtype = promoted_dtype(arguments);
  // The gradient of a broadcast operand is a sum, whose terms must not be rounded to 16 bits.
  if (element_size(dtype) == 2 && context.shape(index) != grad.shape()) dtype = float32;
  const bool reuses = may_reuse && grad.dtype() == dtype && is_unshared(grad) && is_dense(grad);
  Tensor result = reuses ? grad : allocate_result(spec.name, arguments, dtype);
  launch_pointwise({spec.function, 1 + index}, dtype, result, arguments);
  return result;
}

// Promotes the arguments first, so that every step of the derivative computes in the gradient's
// precision. That matters for steps such as log(2.5), which involve only plain numbers or integers.
Tensor composed_gradient(const PointwiseSpec& spec, int index, Inputs arguments) {
  if (arguments.size() == 1) return spec.composed[index](arguments);
  const DType dtype = promoted_dtype(arguments);
  TensorList promoted;
  for (const Tensor& argument : arguments) {
    promoted.push_back(argument.impl().is_number ? argument.to(widened(dtype)).clone()
                                                 : argument.to(dtype));
  }
  return spec.composed[index](InputList().add_all(promoted));
}

/// A derivative's kernel as an op, so that vmap can run it on all samples.
struct Derivative {
  static constexpr const char* name = "pointwise_derivative";
  static constexpr bool mixes_devices = true;
  static constexpr bool gives_constants = true;
  static constexpr bool internal = true;
  kernels::PointwisePart part;

  [[gnu::flatten]] Tensor forward(Inputs arguments) const {
    const Tensor& first = arguments[0];
    if (OneRun run(first.impl()); OneRun::can_model(first.impl()) && run.add(arguments)) {
      Tensor result = make_like(first, first.dtype());
      run.launch(part, result);
      return result;
    }
    const DType dtype = promoted_dtype(arguments);
    Tensor result = allocate_result(name, arguments, dtype);
    launch_pointwise(part, dtype, result, arguments);
    return result;
  }
  TensorList batch(const BatchContext& b) const {
    return pointwise_batch(op_info<Derivative>, this, b.input_count(), b);
  }
};

/// Takes the kernel unless the tape or more than `own_dual_levels` may differentiate the result, or
/// an interceptor wants to see the ops.
Tensor derivative_under_transform(const PointwiseSpec& spec, int index, Inputs arguments,
                                  int own_dual_levels) {
  const ThreadState& thread = look_up_thread();
  bool is_final = arguments.size() > 1 && thread.transforms.dual_levels == own_dual_levels;
  for (const Tensor& argument : arguments) {
    is_final = is_final && !(thread.grad_enabled && argument.requires_grad());
  }
  for (const Interceptor* each = thread.interceptor; each && is_final; each = each->outer()) {
    is_final = each->is_transform() || !each->sees_inside_backward();
  }
  if (!is_final) return composed_gradient(spec, index, arguments);
  return std::move(call_all(Derivative{{spec.function, 1 + index}}, arguments)[0]);
}

/// `first`, and then what a derivative reads from a Context or a TangentContext.
InputList arguments_of(const PointwiseSpec& spec, int index, const Tensor& first,
                       const auto& call) {
  const unsigned reads = spec.reads[index];
  InputList arguments(first);
  for (int k = 0; k < spec.operands; ++k) {
    if (((reads >> k) & 1U) != 0) arguments.add(call.input(k));
  }
  if ((reads & pointwise::result) != 0) arguments.add(call.output());
  return arguments;
}

/// `is_last` says that no other derivative will read the result's gradient.
[[gnu::noinline]] Tensor any_gradient(const PointwiseSpec& spec, const Context& context, int index,
                                      bool is_last) {
  const InputList arguments = arguments_of(spec, index, context.grad(), context);
  if (context.recording() && thread_state.transforms.vmaps > 0 &&
      context.grad().element_size() > 2) {
    return derivative_under_transform(spec, index, arguments, 0);
  }
  const bool fused = spec.reads[index] != pointwise::nothing && !context.recording();
  return fused ? fused_gradient(spec, context, index, arguments, is_last)
               : composed_gradient(spec, index, arguments);
}

/// Adds what a derivative reads, which is what the node has kept in the same order.
bool add_saved(OneRun& run, const Context& context, unsigned reads) {
  for (const auto& [slot, kind, saved] : OpNode::of(context).kept()) {
    const unsigned bit = slot >= 0 ? 1U << slot : unsigned{pointwise::result};
    if ((reads & bit) != 0 && !run.add(saved)) return false;
    reads &= ~bit;
  }
  return reads == pointwise::nothing;
}

Tensor gradient(const PointwiseSpec& spec, const Context& context, int index, bool is_last) {
  const Tensor& grad = context.grad();
  const unsigned reads = spec.reads[index];
  if (reads == pointwise::nothing) return spec.composed[index](InputList(grad));
  OneRun run(grad.impl());
  if (context.recording() || !OneRun::can_model(grad.impl()) || grad.element_size() == 2 ||
      !run.add(grad.impl()) || !add_saved(run, context, reads)) {
    return any_gradient(spec, context, index, is_last);
  }
  Tensor result = is_last && is_unshared(grad) ? grad : make_like(grad, grad.dtype());
  run.launch({spec.function, 1 + index}, result);
  return result;
}

}  // namespace

[[gnu::flatten]] void add_to_unshared(const Tensor& sum, const Tensor& grad) {
  OneRun run(sum.impl());
  if (!thread_state.interceptor && OneRun::can_model(sum.impl()) && run.add(sum.impl()) &&
      run.add(grad.impl())) {
    run.launch({pointwise::All::index_of<pointwise::Add>(), 0}, sum);
  } else {
    sum.add_(grad);
  }
}

void pointwise_save(const PointwiseSpec& spec, Saver& saver) {
  unsigned reads = pointwise::nothing;
  for (int i = 0; i < spec.derivatives; ++i) {
    if (spec.reads[i] != pointwise::nothing && saver.wants(i)) reads |= spec.reads[i];
  }
  for (int i = 0; i < spec.operands; ++i) {
    if (((reads >> i) & 1U) != 0) saver.input(i);
  }
  if ((reads & pointwise::result) != 0) saver.output();
}

[[gnu::flatten]] TensorList pointwise_backward(const PointwiseSpec& spec, const Context& context) {
  int last_wanted = spec.operands - 1;
  while (last_wanted > 0 && !context.wants(last_wanted)) --last_wanted;
  RETAPE_CHECK(last_wanted < spec.derivatives, AutogradError,
               "{}: it has no derivative in input {}; detach that input to treat it as a constant",
               spec.name, last_wanted);

  TensorList grads;
  for (int i = 0; i < spec.operands; ++i) {
    grads.emplace_back(context.wants(i) ? gradient(spec, context, i, i == last_wanted) : Tensor());
  }
  return grads;
}

// A derivative multiplies a gradient by the conjugate of the slope, element by element. So the same
// formula between two conjugations multiplies a tangent by the slope.
TensorList pointwise_tangent(const PointwiseSpec& spec, const TangentContext& t) {
  if (spec.gives == pointwise::Result::boolean) return Tensor();
  // The sign of a complex number has no one slope, but its Jacobian is symmetric.
  if (spec.function == pointwise::All::index_of<pointwise::Sgn>()) {
    return derivative_under_transform(spec, 0, arguments_of(spec, 0, t.of(), t), 1);
  }
  Tensor sum;
  for (int i = 0; i < spec.operands; ++i) {
    if (!t.has(i)) continue;
    RETAPE_CHECK(
        i < spec.derivatives, AutogradError,
        "{}: it has no derivative in input {}; detach that input to treat it as a constant",
        spec.name, i);
    const Tensor& result = t.output();
    const Tensor& given = t.of(i);
    const DType dtype = given.is_complex() ? to_complex(result.dtype()) : result.dtype();
    Tensor step = given.to(result.device(), dtype);
    if (is_complex(dtype)) step = step.conj();
    Tensor term = derivative_under_transform(spec, i, arguments_of(spec, i, step, t), 1);
    if (is_complex(dtype)) term = result.is_complex() ? term.conj() : term.real();
    sum = sum.defined() ? sum + term : std::move(term);
  }
  return sum;
}

}  // namespace retape::detail
