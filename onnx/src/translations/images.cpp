// Convolutions, pooling and resampling.

#include <algorithm>
#include <cmath>

#include "export/translation.h"
#include "retape/ops/creation.h"

namespace retape::onnx {
namespace {

Shape joined_lists(Shape first, const Shape& second) {
  first.append(second.begin(), second.end());
  return first;
}

Symbols convolved(const Op& op, bool transposed) {
  const Shape kernel = op.input(1).shape().sublist(2, op.input(1).dim());
  const auto per_dim = [&](const char* name) { return op.list(name).sublist(0, kernel.size()); };
  const Shape padding = per_dim("padding");
  proto::Attributes attributes = {{"kernel_shape", kernel},
                                  {"strides", per_dim("stride")},
                                  {"dilations", per_dim("dilation")},
                                  {"pads", joined_lists(padding, padding)},
                                  {"group", op.integer("groups")}};
  if (transposed) {
    Shape extra;
    for (int64_t d = 0; d < kernel.size(); ++d) {
      const int64_t covered = (op.input(0).size(2 + d) - 1) * op.list("stride")[d] +
                              op.list("dilation")[d] * (kernel[d] - 1) + 1;
      extra.push_back(op.result().size(2 + d) - covered + 2 * padding[d]);
    }
    attributes["output_padding"] = extra;
  }
  return op[0].op(transposed ? "ConvTranspose" : "Conv", {op[1], op[2]}, attributes);
}

/// The windows of a pooling op. Runtimes disagree about ceil_mode, so more padding stands in for
/// it.
struct Pooling {
  explicit Pooling(const Op& op)
      : size(op.list("size")),
        before(op.list("padding")),
        attributes({{"kernel_shape", size}, {"strides", op.list("stride")}}) {
    for (int64_t d = 0; d < 2; ++d) {
      const int64_t end = (op.result().size(d - 2) - 1) * op.list("stride")[d] +
                          op.list("dilation")[d] * (size[d] - 1) + 1;
      after.push_back(std::max(end - before[d] - op.input(0).size(d - 2), before[d]));
    }
  }

  Shape size;
  Shape before;
  Shape after;
  proto::Attributes attributes;
};

/// ONNX pools only a batch of floats.
Symbol as_batch(const Op& op) {
  op.require(op.input(0).is_floating_point(), "of integers");
  return op.input(0).dim() == 3 ? op[0].op_with("Unsqueeze", 0) : op[0];
}

Symbol as_given(const Op& op, const Symbol& batch) {
  return op.input(0).dim() == 3 ? batch.op_with("Squeeze", 0) : batch;
}

Symbol with_margins(const Symbol& x, const Shape& before, const Shape& after, double value) {
  return x.op("Pad", {x.builder->list({0, 0, before[0], before[1], 0, 0, after[0], after[1]}),
                      x.like(value)});
}

Symbols max_pooled(const Op& op) {
  Pooling pooling(op);
  Symbol x = as_batch(op);
  pooling.attributes["dilations"] = op.list("dilation");
  // Runtimes want the pads to be smaller than the kernel, which a dilation may spoil.
  if (pooling.after[0] >= pooling.size[0] || pooling.after[1] >= pooling.size[1]) {
    x = with_margins(x, pooling.before, pooling.after, -INFINITY);
    return as_given(op, x.op("MaxPool", {}, pooling.attributes));
  }
  pooling.attributes["pads"] = joined_lists(pooling.before, pooling.after);
  // The node with positions is slower, and is dropped unless they are used.
  const Symbol positions = op.graph.node("MaxPool", {x}, pooling.attributes, int64, 2)[1];
  const int64_t plane = op.input(0).size(-2) * op.input(0).size(-1);
  return {{as_given(op, x.op("MaxPool", {}, pooling.attributes)),
           as_given(op, positions.op("Mod", {positions.like(plane)}))}};
}

/// A row for each of `count` windows over `length` elements, with the share of each element.
Symbol adaptive_shares(const Op& op, int64_t length, int64_t count) {
  std::vector<double> shares(count * length);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t first = i * length / count;
    const int64_t end = ((i + 1) * length + count - 1) / count;
    std::fill_n(shares.begin() + i * length + first, end - first,
                1 / static_cast<double>(end - first));
  }
  return op.graph.constant(tensor(shares, {count, length}, {op.result().dtype(), Device()}));
}

Symbols adaptively_averaged(const Op& op) {
  const Tensor& x = op.input(0);
  const Tensor& result = op.result();
  op.require(result.numel() > 0, "with an empty result");
  if (x.size(-2) % result.size(-2) == 0 && x.size(-1) % result.size(-1) == 0) {
    const Shape size = {x.size(-2) / result.size(-2), x.size(-1) / result.size(-1)};
    return as_given(
        op, as_batch(op).op("AveragePool", {}, {{"kernel_shape", size}, {"strides", size}}));
  }
  const Symbol rows = adaptive_shares(op, x.size(-2), result.size(-2)).op("MatMul", {op[0]});
  return rows.op("MatMul", {adaptive_shares(op, x.size(-1), result.size(-1)).permute({1, 0})});
}

Symbols averaged(const Op& op) {
  if (op.flag("adaptive")) return adaptively_averaged(op);
  Pooling pooling(op);
  Symbol x = as_batch(op);
  const int64_t divisor = op.integer("divisor");
  bool counts_pads = divisor != 0 || op.flag("count_include_pad");
  // What hangs over the padding never counts, so that and the padding must then be kept apart.
  if (divisor == 0 && counts_pads && pooling.after != pooling.before) {
    x = with_margins(x, pooling.before, pooling.before, 0);
    for (int64_t d = 0; d < 2; ++d) pooling.after[d] -= std::exchange(pooling.before[d], 0);
    counts_pads = false;
  }
  pooling.attributes["pads"] = joined_lists(pooling.before, pooling.after);
  pooling.attributes["count_include_pad"] = int64_t{counts_pads};
  const Symbol means = as_given(op, x.op("AveragePool", {}, pooling.attributes));
  return divisor == 0 ? means
                      : means * (static_cast<double>(pooling.size[0] * pooling.size[1]) /
                                 static_cast<double>(divisor));
}

Symbols patches_as_columns(const Op& op) {
  const Shape& padding = op.list("padding");
  Symbol x = with_margins(as_batch(op), padding, padding, 0);
  for (int64_t d = 1; d >= 0; --d) {
    const int64_t size = op.list("size")[d];
    const int64_t dilation = op.list("dilation")[d];
    const int64_t stride = op.list("stride")[d];
    const int64_t count =
        (op.input(0).size(d - 2) + 2 * padding[d] - dilation * (size - 1) - 1) / stride + 1;
    const Symbol within = op.graph.positions(size, 0, 2) * dilation;
    x = x.op("Gather", {within + op.graph.positions(count) * stride}, {{"axis", 2 + d}});
  }
  return x.permute({0, 1, 2, 4, 3, 5}).reshape(op.result().shape());
}

Symbols sampled(const Op& op) {
  constexpr const char* modes[] = {"linear", "nearest", "cubic"};
  constexpr const char* paddings[] = {"zeros", "border", "reflection"};
  return op[0].op("GridSample", {op[1]},
                  {{"mode", modes[op.integer("mode")]},
                   {"padding_mode", paddings[op.integer("padding")]},
                   {"align_corners", op.integer("align_corners")}});
}

}  // namespace

void add_image_translations(Translations& t) {
  t["convolution"] = [](const Op& op) { return convolved(op, false); };
  t["transposed_convolution"] =
      t["convolution_input_gradient"] = [](const Op& op) { return convolved(op, true); };
  t["max_pool2d"] = max_pooled;
  t["avg_pool2d"] = averaged;
  t["im2col"] = patches_as_columns;
  t["grid_sample"] = sampled;
}

}  // namespace retape::onnx
