// The inputs of each norm are the input, a weight, a bias, and perhaps a running mean and variance.

#include "export/translation.h"

namespace retape::onnx {
namespace {

/// The weight or the bias, or what stands for an absent one.
Symbol affine_part(const Op& op, int64_t i, const Shape& shape) {
  const DType dtype = op.input(0).dtype();
  return op.has(i) ? op.as(i, dtype) : op.graph.number(i == 1 ? 1 : 0, dtype).expand(shape);
}

Symbols over_last_dims(const Op& op) {
  const Shape& shape = op.input(0).shape();
  const int64_t count = op.integer("count");
  const Symbol x = op[0];
  return x.op(
      "LayerNormalization",
      {affine_part(op, 1, shape.sublist(shape.size() - count, shape.size())), op.as(2, x.dtype)},
      {{"axis", -count}, {"epsilon", op.real("eps")}});
}

Symbols by_root_mean_square(const Op& op) {
  Dims dims;
  for (int64_t d = 1; d <= op.integer("count"); ++d) dims.push_back(op.input(0).dim() - d);
  const Symbol x = op.as(0, detail::widened(op.input(0).dtype()));
  const Symbol normal = x / ((x * x).reduce("ReduceMean", dims, true) + op.real("eps")).op("Sqrt");
  return op.has(1) ? normal * op.as(1, x.dtype) : normal;
}

/// Normalises the rows of `x`, which is (samples, sets, elements), without a weight.
Symbol each_set(const Op& op, const Symbol& x, int64_t sets) {
  return x.op("InstanceNormalization", {x.like(1).expand(sets), x.like(0).expand(sets)},
              {{"epsilon", op.real("eps")}});
}

Symbol with_channel_weights(const Op& op, Symbol normal) {
  Shape shape = Shape::filled(op.input(0).dim() - 1, 1);
  shape[0] = op.input(0).size(1);
  if (op.has(1)) normal = normal * op.as(1, normal.dtype).reshape(shape);
  return op.has(2) ? normal + op.as(2, normal.dtype).reshape(shape) : normal;
}

Symbol over_groups(const Op& op, int64_t groups) {
  const Shape& shape = op.input(0).shape();
  int64_t elements = 1;
  for (const int64_t size : shape.sublist(1, shape.size())) elements *= size;
  const Symbol sets = op[0].reshape({shape[0], groups, elements / std::max<int64_t>(groups, 1)});
  return with_channel_weights(op, each_set(op, sets, groups).reshape(shape));
}

Symbol by_running_statistics(const Op& op) {
  const Symbol x = op[0];
  const int64_t channels = op.input(0).size(1);
  return x.op("BatchNormalization",
              {affine_part(op, 1, channels), affine_part(op, 2, channels), op.as(3, x.dtype),
               op.as(4, x.dtype)},
              {{"epsilon", op.real("eps")}});
}

Symbol over_the_batch(const Op& op) {
  const Tensor& given = op.input(0);
  const Dims order = swapped_dims(given.dim(), 0, 1);
  Shape shape = given.shape();
  std::swap(shape[0], shape[1]);
  const Symbol sets = op[0].permute(order).reshape({1, shape[0], -1});
  return with_channel_weights(op, each_set(op, sets, shape[0]).reshape(shape).permute(order));
}

}  // namespace

void add_norm_translations(Translations& t) {
  t["layer_norm"] = over_last_dims;
  t["rms_norm"] = by_root_mean_square;
  t["group_norm"] = [](const Op& op) { return over_groups(op, op.integer("count")); };
  t["instance_norm"] = [](const Op& op) {
    return op.flag("given") ? by_running_statistics(op) : over_groups(op, op.input(0).size(1));
  };
  t["batch_norm"] = [](const Op& op) {
    return op.flag("given") ? by_running_statistics(op) : over_the_batch(op);
  };
}

}  // namespace retape::onnx
