// Every op that picks elements by index tensors describes them as one kind of selection.

#include <algorithm>

#include "export/translation.h"
#include "retape/core/layout.h"

namespace retape::onnx {
namespace {

constexpr int64_t by_index = -1;

class Selection {
 public:
  /// The indices are the op's inputs from `first` on.
  Selection(const Op& op, int64_t first)
      : op_(op),
        first_(first),
        base_(op.input(0).shape()),
        follows_(op.list("follows")),
        indexed_(op.list("indexed")) {
    Shape common;
    for (int64_t i = first; i < op.size(); ++i)
      common = detail::broadcast_shapes("index", common, op.input(i).shape());
    while (common.size() < follows_.size()) common.insert(0, 1);
    shape = common;
    for (int64_t d = 0; !op.flag("crops") && d < shape.size(); ++d) {
      if (follows_[d] != by_index) shape[d] = base_[follows_[d]];
    }
  }

  Symbol read(const Symbol& base) const {
    if (is_along_one_dim() && op_.flag("crops"))
      return base.op("GatherElements", {index(0)}, axis());
    if (!picks_slices()) return base.reshape(-1).op("Gather", {offsets()});
    const int64_t count = follows_.size() - (base_.size() - 1);
    return base.op("Gather", {index(0).reshape(shape.sublist(indexed_[0], indexed_[0] + count))},
                   axis());
  }

  /// `values` broadcast to the selection.
  Symbol write(const Symbol& base, const Symbol& values, const char* reduction) const {
    proto::Attributes attributes = is_along_one_dim() ? axis() : proto::Attributes();
    attributes["reduction"] = reduction;
    if (is_along_one_dim())
      return base.op("ScatterElements", {index(0).expand(shape), values.expand(shape)}, attributes);
    return base.reshape(-1)
        .op("ScatterElements", {offsets().reshape(-1), values.expand(shape).reshape(-1)},
            attributes)
        .reshape(base_);
  }

  Shape shape;

 private:
  Symbol index(int64_t i) const { return op_.as(first_ + i, int64); }
  proto::Attributes axis() const { return {{"axis", indexed_[0]}}; }

  /// Whether one index takes the place of its dim, and all other dims stay as they are.
  bool stays_in_place() const {
    const int64_t count = follows_.size() - (base_.size() - 1);
    bool holds = indexed_.size() == 1;
    for (int64_t d = 0; holds && d < follows_.size(); ++d) {
      holds = follows_[d] == (d < indexed_[0]           ? d
                              : d < indexed_[0] + count ? by_index
                                                        : d - count + 1);
    }
    return holds;
  }

  bool is_along_one_dim() const { return stays_in_place() && follows_.size() == base_.size(); }

  /// Whether the index is also the same along those other dims.
  bool picks_slices() const {
    const Shape& sizes = op_.input(first_).shape();
    bool holds = stays_in_place();
    for (int64_t d = 0; holds && d < sizes.size(); ++d) {
      holds = sizes[d] == 1 || follows_[follows_.size() - sizes.size() + d] == by_index;
    }
    return holds;
  }

  /// Of each selected element, in the flattened base.
  Symbol offsets() const {
    const Strides strides = detail::contiguous_strides(base_);
    Symbol sum = op_.graph.number(0, int64);
    for (int64_t i = 0; i < indexed_.size(); ++i) {
      const Symbol at = index(i);
      sum = sum + (op_.flag("wraps") ? choose(at < 0, at + base_[indexed_[i]], at) : at) *
                      strides[indexed_[i]];
    }
    for (int64_t d = 0; d < shape.size(); ++d) {
      if (follows_[d] != by_index)
        sum = sum + op_.graph.positions(shape[d], d, shape.size()) * strides[follows_[d]];
    }
    return sum.expand(shape);
  }

  const Op& op_;
  int64_t first_;
  Shape base_;
  Dims follows_;
  Dims indexed_;
};

Symbols put(const Op& op) {
  constexpr const char* reductions[] = {"none", "add", "mul"};
  const DType dtype = arithmetic_dtype(op.result().dtype());
  const Symbol base = op.as(0, dtype);
  return Selection(op, 2).write(base, op.as(1, dtype), reductions[op.integer("reduce")]);
}

Symbols put_reduced(const Op& op) {
  constexpr const char* reductions[] = {"add", "mul", "add", "max", "min"};
  const auto reduce = static_cast<Reduce>(op.integer("reduce"));
  const bool counts_old = op.flag("include_self");
  const Selection selection(op, 2);
  const DType dtype = arithmetic_dtype(op.result().dtype());
  Symbol base = op.as(0, dtype);
  const Symbol values = op.as(1, dtype);
  if (!counts_old) {
    base = selection.write(
        base, reduce >= Reduce::amax ? values : base.like(reduce == Reduce::prod ? 1 : 0), "none");
  }
  const Symbol combined = selection.write(base, values, reductions[op.integer("reduce")]);
  if (reduce != Reduce::mean) return combined;
  op.require(is_floating_point(dtype), "with the mean of integers");
  const Symbol counts = selection.write(base.like(counts_old ? 1 : 0).expand(op.result().shape()),
                                        base.like(1), "add");
  return combined / counts.op("Max", {counts.like(1)});
}

}  // namespace

void add_selection_translations(Translations& t) {
  t["index"] = t["index_select"] = t["gather"] =
      t["take"] = [](const Op& op) { return Selection(op, 1).read(op[0]); };
  t["index_put"] = t["scatter"] = t["scatter_add"] = t["index_add"] = t["index_copy"] =
      t["index_fill"] = put;
  t["scatter_reduce"] = t["index_reduce"] = put_reduced;
  t["embedding"] = [](const Op& op) { return op[1].op("Gather", {op.as(0, int64)}); };
}

}  // namespace retape::onnx
