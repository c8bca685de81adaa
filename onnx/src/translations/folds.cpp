// Reductions, scans and sorting.

#include <algorithm>
#include <cmath>

#include "export/translation.h"

namespace retape::onnx {
namespace {

/// A 0-d tensor takes the dims 0 and -1 in retape, and none in ONNX. Runtimes also mishandle
/// negative dims of an empty tensor.
Dims reduced_dims(const Op& op) {
  Dims dims = op.input(0).dim() > 0 ? op.list("dims") : Dims();
  for (int64_t& d : dims) d += d < 0 ? op.input(0).dim() : 0;
  return dims;
}

Symbol fold(const Op& op, const char* type, const Symbol& x) {
  return x.reduce(type, reduced_dims(op), op.flag("keepdim"));
}

/// The input in the dtype of the result, in which a sum is taken.
Symbol accumulated(const Op& op) {
  return op.as(0, op.result().dtype()).to(arithmetic_dtype(op.result().dtype()));
}

Symbol p_norm(const Symbol& x, double p, const Dims& dims, bool keepdim) {
  if (p == 1 || p == 2) return x.reduce(p == 1 ? "ReduceL1" : "ReduceL2", dims, keepdim);
  if (p == 0) return x.to(bool_).to(x.dtype).reduce("ReduceSum", dims, keepdim);
  if (std::isinf(p)) return x.op("Abs").reduce(p > 0 ? "ReduceMax" : "ReduceMin", dims, keepdim);
  return x.op("Abs")
      .op("Pow", {x.like(p)})
      .reduce("ReduceSum", dims, keepdim)
      .op("Pow", {x.like(1 / p)});
}

Symbol variance(const Op& op) {
  const Symbol x = op.as(0, detail::widened(op.input(0).dtype()));
  const int64_t count = op.input(0).numel() / std::max<int64_t>(op.result().numel(), 1);
  const Symbol squares =
      fold(op, "ReduceSumSquare", x - x.reduce("ReduceMean", reduced_dims(op), true));
  return squares / (x.like(count) - op.real("correction")).op("Max", {x.like(0)});
}

/// For an op along one dim, which takes a 0-d tensor as a vector of one element.
Translation along_dim(Symbol (*formula)(const Op&, const Symbol&)) {
  return [formula](const Op& op) {
    const Symbol x = op.as(0, arithmetic_dtype(op.input(0).dtype()));
    return op.input(0).dim() > 0 ? formula(op, x) : formula(op, x.reshape(1)).reshape({});
  };
}

Symbol sorting_positions(const Op& op, const Symbol& x) {
  const int64_t skipped = op.integer("skipped");
  const int64_t end = skipped + (op.result().dim() > 0 ? op.result().size(op.dim()) : 1);
  const proto::Attributes attributes = {{"axis", op.dim()}, {"largest", op.integer("descending")}};
  const Symbol positions = op.graph.node("TopK", {x, op.graph.list(end)}, attributes, int64, 2)[1];
  return skipped == 0 ? positions : positions.slice(op.dim(), skipped, end);
}

}  // namespace

void add_fold_translations(Translations& t) {
  for (const auto& [name, type] : std::initializer_list<std::pair<const char*, const char*>>{
           {"sum", "ReduceSum"},
           {"prod", "ReduceProd"},
           {"mean", "ReduceMean"},
           {"amax", "ReduceMax"},
           {"amin", "ReduceMin"},
           {"logsumexp", "ReduceLogSumExp"}}) {
    t[name] = [type = type](const Op& op) { return fold(op, type, accumulated(op)); };
  }
  t["max"] = [](const Op& op) { return accumulated(op).reduce("ReduceMax", {}, false); };
  t["min"] = [](const Op& op) { return accumulated(op).reduce("ReduceMin", {}, false); };
  t["count_nonzero"] =
      t["any"] = [](const Op& op) { return fold(op, "ReduceSum", op.as(0, bool_).to(int64)); };
  t["all"] = [](const Op& op) {
    return fold(op, "ReduceSum", op.as(0, bool_).op("Not").to(int64)) < 1;
  };
  t["nansum"] = [](const Op& op) {
    const Symbol x = op.as(0, arithmetic_dtype(op.input(0).dtype()));
    return fold(op, "ReduceSum",
                choose(equals(x, x), x, x.like(0)).to(arithmetic_dtype(op.result().dtype())));
  };
  t["var"] = variance;
  t["std"] = [](const Op& op) { return variance(op).op("Sqrt"); };
  t["norm"] = [](const Op& op) {
    const Symbol x = op.as(0, detail::widened(op.input(0).dtype()));
    const double shrinkage = op.real("shrinkage");
    return p_norm(shrinkage == 1 ? x : x * shrinkage, op.real("p"), reduced_dims(op),
                  op.flag("keepdim"));
  };
  t["cdist"] = [](const Op& op) {
    const Symbol rows = op[0].op_with("Unsqueeze", -2);
    return p_norm(rows - op[1].op_with("Unsqueeze", -3), op.real("p"), op.input(0).dim(), false);
  };

  using S = const Symbol&;
  t["softmax"] =
      along_dim([](const Op& op, S x) { return x.op("Softmax", {}, {{"axis", op.dim()}}); });
  t["log_softmax"] =
      along_dim([](const Op& op, S x) { return x.op("LogSoftmax", {}, {{"axis", op.dim()}}); });
  t["argmax"] = along_dim(
      [](const Op& op, S x) { return x.op("ArgMax", {}, {{"axis", op.dim()}}).typed(int64); });
  t["argmin"] = along_dim(
      [](const Op& op, S x) { return x.op("ArgMin", {}, {{"axis", op.dim()}}).typed(int64); });
  t["argsort"] = along_dim(sorting_positions);
  t["cumsum"] = along_dim([](const Op& op, S x) {
    return x.op("CumSum", {op.graph.number(op.dim(), int64)}, {{"reverse", op.integer("reverse")}});
  });
}

}  // namespace retape::onnx
