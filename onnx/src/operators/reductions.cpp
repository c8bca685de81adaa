#include <cmath>

#include "import/operator.h"

namespace retape::onnx {
namespace {

/// No dims means all of them.
using Reducer = Tensor (*)(const Tensor& x, const Dims& dims, bool keepdim);

Tensor summed(const Tensor& x, const Dims& dims, bool keepdim) {
  return x.sum(dims, {.keepdim = keepdim, .dtype = x.dtype()});
}

Tensor inexact(const Tensor& x) { return x.is_floating_point() ? x : x.to(float64); }

/// The highest or the lowest value of a dtype, which is the extreme of no elements.
Scalar bound_of(DType dtype, bool highest) {
  if (is_floating_point(dtype)) return highest ? INFINITY : -INFINITY;
  if (dtype == bool_) return highest;
  if (dtype == uint8) return highest ? UINT8_MAX : 0;
  return (highest ? INT64_MAX : INT64_MIN) >> (64 - 8 * element_size(dtype));
}

template <bool largest>
Tensor extreme(const Tensor& x, const Dims& dims, bool keepdim) {
  if (x.numel() > 0) return largest ? x.amax(dims, {keepdim}) : x.amin(dims, {keepdim});
  return x.new_full(x.sum(dims, {keepdim}).shape(), bound_of(x.dtype(), !largest));
}

void add_reduction(Operators& table, const char* name, Reducer reduce) {
  const auto prepare = [=](Node& n) -> Kernel {
    return [=, fixed = n.integers("axes"), keepdim = n.flag("keepdims", true),
            may_be_none = n.flag("noop_with_empty_axes")](Call& c) {
      const Tensor x = c[0];
      const Dims axes = c.has(1) ? c.integers(1) : fixed;
      const bool reduces = !(axes.empty() && may_be_none);
      return (reduces ? reduce(x, axes, keepdim) : reduce(x.unsqueeze(0), 0, false)).to(x.dtype());
    };
  };
  table.add(name, prepare, {.on_host = inputs_at(1)});
}

Kernel position_of_extreme(Node& n, bool largest) {
  return [=, axis = n.integer("axis", 0), keepdim = n.flag("keepdims", true),
          from_the_end = n.flag("select_last_index")](Call& c) {
    const Tensor x = from_the_end ? c[0].flip(axis) : c[0];
    const Tensor found = largest ? x.argmax(axis, {keepdim}) : x.argmin(axis, {keepdim});
    return from_the_end ? x.size(axis) - 1 - found : found;
  };
}

Kernel scanning(Node& n, bool multiplies) {
  return [=, reverse = n.flag("reverse"), exclusive = n.flag("exclusive")](Call& c) {
    const int64_t axis = c.integer(1);
    Tensor x = reverse ? c[0].flip(axis) : c[0];
    if (exclusive && x.size(axis) > 0) {
      x = cat({full_like(x.narrow(axis, 0, 1), multiplies ? 1 : 0), x.slice(axis, 0, -1)}, axis);
    }
    x = multiplies ? x.cumprod(axis, {x.dtype()}) : x.cumsum(axis, {x.dtype()});
    return reverse ? x.flip(axis) : x;
  };
}

/// ONNX asks for all the digits of a logarithm near 0, which the other probabilities still hold.
Tensor log_probabilities(const Tensor& x, int64_t axis) {
  const Tensor logs = x.log_softmax(axis, {detail::widened(x.dtype())});
  const Tensor is_nearly_sure = logs > -0.125;
  const Tensor others = where(is_nearly_sure, 0, logs.exp()).sum(axis, {.keepdim = true});
  return where(is_nearly_sure, (-others.clamp_max(0.5)).log1p(), logs).to(x.dtype());
}

/// Before opset 13, such an operator works on all the dims from its axis on.
void add_along_axis(Operators& table, const char* name,
                    Tensor (*function)(const Tensor&, int64_t)) {
  table.add(name, [=](Node& n) -> Kernel {
    const bool flattens = n.opset() < 13;
    return [=, axis = n.integer("axis", flattens ? 1 : -1)](Call& c) {
      const Tensor x = c[0];
      return flattens ? function(x.flatten(axis), -1).reshape(x.shape()) : function(x, axis);
    };
  });
}

}  // namespace

void add_reduction_operators(Operators& table) {
  using X = const Tensor&;
  using D = const Dims&;
  add_reduction(table, "ReduceSum", summed);
  add_reduction(table, "ReduceMax", extreme<true>);
  add_reduction(table, "ReduceMin", extreme<false>);
  add_reduction(table, "ReduceMean",
                [](X x, D dims, bool keep) { return inexact(x).mean(dims, {keep}); });
  add_reduction(table, "ReduceProd", [](X x, D dims, bool keep) { return x.prod(dims, {keep}); });
  add_reduction(table, "ReduceL1",
                [](X x, D dims, bool keep) { return summed(x.abs(), dims, keep); });
  add_reduction(table, "ReduceL2",
                [](X x, D dims, bool keep) { return inexact(x).norm(2, dims, {keep}); });
  add_reduction(table, "ReduceSumSquare",
                [](X x, D dims, bool keep) { return summed(x.square(), dims, keep); });
  add_reduction(table, "ReduceLogSum",
                [](X x, D dims, bool keep) { return summed(x, dims, keep).log(); });
  add_reduction(table, "ReduceLogSumExp",
                [](X x, D dims, bool keep) { return inexact(x).logsumexp(dims, {keep}); });
  table.add("ArgMax", [](Node& n) { return position_of_extreme(n, true); });
  table.add("ArgMin", [](Node& n) { return position_of_extreme(n, false); });
  table.add("CumSum", [](Node& n) { return scanning(n, false); }, {.on_host = inputs_at(1)});
  table.add("CumProd", [](Node& n) { return scanning(n, true); }, {.on_host = inputs_at(1)});
  table.add("LogCumSumExp", [](Node& n) -> Kernel {
    return [axis = n.integer("axis", 0)](Call& c) { return c[0].logcumsumexp(axis); };
  });
  add_along_axis(table, "Softmax", [](X x, int64_t axis) { return x.softmax(axis); });
  add_along_axis(table, "LogSoftmax", log_probabilities);
  add_along_axis(table, "Hardmax", [](X x, int64_t axis) {
    return zeros_like(x).scatter_(axis, x.argmax(axis, {.keepdim = true}), 1);
  });
}

}  // namespace retape::onnx
