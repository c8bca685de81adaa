// Products, and the layers that are built on them.

#include <cmath>

#include "export/translation.h"
#include "retape/ops/recurrence.h"

namespace retape::onnx {
namespace {

Symbol product_of(const Op& op, int64_t a, int64_t b) {
  const DType dtype = arithmetic_dtype(op.result().dtype());
  const Symbol left = op.as(a, dtype);
  return left.op("MatMul", {op.as(b, dtype)});
}

Symbols linear_layer(const Op& op) {
  const DType dtype = arithmetic_dtype(op.result().dtype());
  const Symbol x = op.as(0, dtype);
  if (op.input(0).dim() == 2 && is_floating_point(dtype))
    return x.op("Gemm", {op[1], op[2]}, {{"transB", int64_t{1}}});
  const Symbol product = x.op("MatMul", {op.as(1, dtype).permute({1, 0})});
  return op.has(2) ? product + op.as(2, dtype) : product;
}

/// As in BLAS, a term whose factor is zero is not read.
Symbols added_product(const Op& op) {
  const auto scaled = [&](const Symbol& x, const char* name) {
    return op.scalar(name).equals(1) ? x : x * op.scalar(name);
  };
  const Symbol product =
      op.scalar("alpha").equals(0)
          ? op.graph.number(0, arithmetic_dtype(op.result().dtype())).expand(op.result().shape())
          : scaled(product_of(op, 1, 2), "alpha");
  return op.scalar("beta").equals(0) ? product : product + scaled(op.as(0, product.dtype), "beta");
}

/// Its operands are (batch, heads, positions, features).
Symbols attention(const Op& op) {
  op.require(op.real("dropout_p") == 0, "with dropout");
  const Tensor& query = op.input(0);
  const auto for_each_head = [&](int64_t i) {
    const Shape& s = op.input(i).shape();
    if (s[1] == query.size(1) || s[1] == 1) return op[i];
    return op[i]
        .op_with("Unsqueeze", 2)
        .expand({1, 1, query.size(1) / s[1], 1, 1})
        .reshape({s[0], query.size(1), s[2], s[3]});
  };
  const Symbol q = op[0] * op.real("scale");
  Symbol scores = q.op("MatMul", {for_each_head(1).permute({0, 1, 3, 2})});
  if (op.flag("is_causal")) {
    const Symbol queries = op.graph.positions(query.size(2), 0, 2);
    scores = choose(queries < op.graph.positions(op.input(1).size(2)), q.like(-INFINITY), scores);
  }
  if (!op.has(3)) return scores.op("Softmax").op("MatMul", {for_each_head(2)});
  scores = op.input(3).dtype() == bool_ ? choose(op[3], scores, q.like(-INFINITY))
                                        : scores + op.as(3, q.dtype);
  // A query that sees no key gives zeros, where a softmax would give NaN.
  const Symbol sees_nothing = equals(scores.reduce("ReduceMax", 3, true), q.like(-INFINITY));
  const Symbol weights = choose(sees_nothing, q.like(0), scores).op("Softmax");
  return choose(sees_nothing, q.like(0), weights.op("MatMul", {for_each_head(2)}));
}

/// The weights stay as they are in the file, and a runtime reorders their gates once, at load.
Symbols recurrent_layer(const Op& op) {
  enum Input : uint8_t { input, h, c, weight_ih, weight_hh, bias_ih, bias_hh, weight_hr };
  using detail::CellKind;
  op.require(!op.has(weight_hr), "with a projection");
  const auto kind = static_cast<CellKind>(op.integer("kind"));
  const int64_t hidden = op.input(h).size(1);
  const DType dtype = op.input(input).dtype();
  const Shape gates = kind == CellKind::lstm  ? Shape{0, 3, 1, 2}
                      : kind == CellKind::gru ? Shape{1, 0, 2}
                                              : Shape{0};
  const auto reordered = [&](int64_t i) {
    if (!op.has(i)) return op.graph.number(0, dtype).expand({1, gates.size() * hidden});
    Shape sizes = op.input(i).shape();
    sizes.insert(0, 1);
    return op[i].reshape({gates.size(), -1}).op_with("Gather", gates).reshape(sizes);
  };
  std::vector<Symbol> inputs = {op[input], reordered(weight_ih), reordered(weight_hh)};
  inputs.push_back(op.graph.node("Concat", {reordered(bias_ih), reordered(bias_hh)},
                                 {{"axis", int64_t{1}}}, dtype)[0]);
  inputs.emplace_back();
  for (const int64_t state : {h, c}) {
    if (op.has(state)) inputs.push_back(op[state].op_with("Unsqueeze", 0));
  }
  proto::Attributes attributes = {{"hidden_size", hidden},
                                  {"direction", op.flag("reverse") ? "reverse" : "forward"}};
  if (kind == CellKind::gru) attributes["linear_before_reset"] = int64_t{1};
  if (kind == CellKind::relu) attributes["activations"] = std::vector<std::string>{"Relu"};
  const char* type = kind == CellKind::lstm ? "LSTM" : kind == CellKind::gru ? "GRU" : "RNN";
  Symbols results = op.graph.node(type, inputs, attributes, dtype, kind == CellKind::lstm ? 3 : 2);
  for (size_t k = 0; k < results.size(); ++k)
    results[k] = results[k].op_with("Squeeze", k == 0 ? 1 : 0);
  return results;
}

}  // namespace

void add_matrix_translations(Translations& t) {
  t["mm"] = t["bmm"] = [](const Op& op) { return product_of(op, 0, 1); };
  t["addmm"] = t["baddbmm"] = added_product;
  t["linear"] = linear_layer;
  t["det"] = [](const Op& op) { return op[0].op("Det"); };
  t["scaled_dot_product_attention"] = attention;
  t["recurrence"] = recurrent_layer;
}

}  // namespace retape::onnx
