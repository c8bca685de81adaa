// Views, copies, joins, and ops that make a tensor.

#include "export/translation.h"

namespace retape::onnx {
namespace {

Symbols filled(const Op& op, const Scalar& value) {
  return op.graph.number(value, op.result().dtype()).expand(op.result().shape());
}

Symbols copied(const Op& op) {
  const Shape& given = op.input(1).shape();
  const int64_t surplus = given.size() - op.result().dim();
  const Symbol source = op.as(1, op.result().dtype());
  return (surplus > 0 ? source.reshape(given.sublist(surplus, given.size())) : source)
      .expand(op.result().shape());
}

Symbols joined(const Op& op, bool stacks) {
  const Tensor& result = op.result();
  const int64_t dim = op.integer("dim");
  std::vector<Symbol> parts;
  for (int64_t i = 0; i < op.size(); ++i) {
    // cat passes over an empty vector among tensors of any rank.
    if (!stacks && op.input(i).dim() != result.dim()) continue;
    const Symbol part = op.as(i, result.dtype());
    parts.push_back(stacks ? part.op_with("Unsqueeze", dim) : part);
  }
  return op.graph.node("Concat", parts,
                       {{"axis", result.numel() == 0 && result.dim() == 1 ? 0 : dim}},
                       result.dtype());
}

Symbols cut(const Op& op, bool drops_dim) {
  const int64_t dim = op.dim();
  Shape sizes;
  for (int64_t k = 0; k < op.result_count(); ++k)
    sizes.push_back(drops_dim ? 1 : op.result(k).size(dim));
  if (sizes.empty()) return {};
  const Symbol x = op[0];
  Symbols parts =
      op.graph.node("Split", {x, op.graph.list(sizes)}, {{"axis", dim}}, x.dtype, sizes.size());
  for (Symbol& part : parts) part = drops_dim ? part.op_with("Squeeze", dim) : part;
  return parts;
}

Symbols permuted(const Op& op) {
  Dims order = op.list("dims");
  for (int64_t& d : order) d += d < 0 ? order.size() : 0;
  return order.size() < 2 ? op[0] : op[0].permute(order);
}

Symbols flipped(const Op& op) {
  Symbol x = op[0];
  for (const int64_t dim : op.input(0).dim() > 0 ? op.list("dims") : Dims())
    x = x.slice(dim, -1, INT64_MIN, -1);
  return x;
}

Symbols triangle(const Op& op, bool upper) {
  return op.as(0, arithmetic_dtype(op.input(0).dtype()))
      .op("Trilu", {op.graph.number(op.integer("diagonal"), int64)}, {{"upper", int64_t{upper}}});
}

Symbols on_diagonal(const Op& op) {
  const int64_t rank = op.result().dim();
  const int64_t offset = op.integer("offset");
  const auto dim = [&](const char* name) {
    return op.integer(name) + (op.integer(name) < 0 ? rank : 0);
  };
  const int64_t size = op.result().size(dim("dim1"));
  Shape pads = Shape::filled(2 * (rank - 1), 0);
  pads[offset > 0 ? rank - 2 : 2 * rank - 3] = std::abs(offset);
  const Symbol columns =
      op.as(0, arithmetic_dtype(op.input(0).dtype())).op_with("Pad", pads).op_with("Unsqueeze", -2);
  const Symbol rows = op.graph.positions(size, 0, 2) + offset;
  Dims order;
  for (int64_t d = 0, next = 0; d < rank; ++d)
    order.push_back(d == dim("dim1") ? rank - 2 : d == dim("dim2") ? rank - 1 : next++);
  return choose(equals(rows, op.graph.positions(size)), columns, columns.like(0)).permute(order);
}

Symbols padded_with_constant(const Op& op) {
  const int64_t rank = op.input(0).dim();
  const Shape& sizes = op.list("sizes");
  if (sizes.empty()) return op[0];
  Shape pads = Shape::filled(2 * rank, 0);
  for (int64_t i = 0; i < sizes.size(); ++i) pads[i % 2 * rank + rank - 1 - i / 2] = sizes[i];
  const Symbol x = op.as(0, arithmetic_dtype(op.input(0).dtype()));
  return x.op("Pad", {op.graph.list(pads), x.like(op.scalar("value"))});
}

Symbols counted_up(const Op& op) {
  const DType wide = op.result().is_floating_point() ? float64 : int64;
  return op.graph.positions(op.result().numel()).to(wide) * op.scalar("step") + op.scalar("start");
}

Symbols drawn(const Op& op, const char* type) { return filled(op, 0)[0].op(type); }

}  // namespace

void add_layout_translations(Translations& t) {
  t["clone"] = t["to"] = t["detach"] =
      t["alias"] = [](const Op& op) { return op.as(0, op.result().dtype()); };
  t["view"] = t["squeeze"] =
      t["unsqueeze"] = [](const Op& op) { return op[0].reshape(op.result().shape()); };
  t["expand"] = [](const Op& op) { return op[0].expand(op.result().shape()); };
  t["permute"] = permuted;
  t["transpose"] = [](const Op& op) {
    const int64_t rank = op.input(0).dim();
    return rank < 2 ? op[0] : op[0].permute(swapped_dims(rank, op.dim("dim0"), op.dim("dim1")));
  };
  t["select"] = [](const Op& op) {
    return op[0].op("Gather", {op.graph.number(op.integer("index"), int64)}, {{"axis", op.dim()}});
  };
  t["slice"] = [](const Op& op) {
    return op[0].slice(op.dim(), op.integer("start"), op.integer("end"), op.integer("step"));
  };
  t["split"] = [](const Op& op) { return cut(op, false); };
  t["unbind"] = [](const Op& op) { return cut(op, true); };
  t["cat"] = [](const Op& op) { return joined(op, false); };
  t["stack"] = [](const Op& op) { return joined(op, true); };
  t["flip"] = flipped;
  t["tril"] = [](const Op& op) { return triangle(op, false); };
  t["triu"] = [](const Op& op) { return triangle(op, true); };
  t["diag_embed"] = on_diagonal;
  t["pad"] = padded_with_constant;
  t["copy"] = t["fill"] = copied;
  t["zero"] = t["empty"] = t["empty_like"] = [](const Op& op) { return filled(op, 0); };
  t["full"] = t["full_like"] = [](const Op& op) { return filled(op, op.scalar("value")); };
  t["arange"] = counted_up;
  t["linspace"] = [](const Op& op) {
    op.require(op.size() == 0, "between tensors");
    return op.graph.constant(op.result().clone());
  };
  t["rand"] = t["rand_like"] = [](const Op& op) { return drawn(op, "RandomUniformLike"); };
  t["randn_like"] = [](const Op& op) { return drawn(op, "RandomNormalLike"); };
  t["randn"] = [](const Op& op) {
    return drawn(op, "RandomNormalLike")[0] * op.real("std") + op.real("mean");
  };
}

}  // namespace retape::onnx
