#include "export/builder.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "format/prune.h"
#include "retape/core/make.h"

namespace retape::onnx {
namespace {

/// Opens the names that are only provisional. No user's name holds it.
constexpr char provisional = '\0';

/// An untranslated node has no type, and its reason for a name.
void check_all_translated(const proto::Graph& graph) {
  std::set<std::string> reasons;
  for (const proto::Node& node : graph.nodes) {
    if (node.op_type.empty()) reasons.insert(node.name);
  }
  std::string list;
  for (const std::string& reason : reasons) list += "\n  " + reason;
  RETAPE_CHECK(list.empty(), ValueError, "onnx::save: these ops have no ONNX form here:{}", list);
}

/// Numbers what is left in order, so that two traces of the same work get the same names.
void give_names(proto::Graph& graph) {
  std::unordered_set<std::string> taken;
  const auto claim = [&](const std::string& name) {
    RETAPE_CHECK(
        !name.empty() && taken.insert(name).second, ValueError,
        R"(onnx::save: the name "{}" is empty or is used twice; choose other input_names or output_names)",
        name);
  };
  for (const auto& each : graph.inputs) claim(each.name);
  for (const auto& each : graph.outputs) claim(each.name);
  for (const auto& each : graph.initializers) claim(each.name);

  std::unordered_map<std::string, std::string> renamed;
  int64_t count = 0;
  const auto rename = [&](std::string& name, const std::string& stem) {
    if (!name.starts_with(provisional)) return;
    std::string& chosen = renamed[name];
    do chosen = fmt::format("{}_{}", stem, count++);
    while (taken.contains(chosen));
    name = chosen;
  };
  for (proto::Initializer& each : graph.initializers) {
    rename(each.name, each.role == proto::Role::parameter ? "parameter" : "buffer");
  }
  for (proto::Node& node : graph.nodes) {
    for (std::string& input : node.inputs) {
      if (input.starts_with(provisional)) input = renamed.at(input);
    }
    for (std::string& output : node.outputs) rename(output, '/' + node.name);
  }
}

}  // namespace

Symbol Symbol::op(const char* type, std::vector<Symbol> others,
                  proto::Attributes attributes) const {
  others.insert(others.begin(), *this);
  return builder->node(type, others, std::move(attributes), dtype)[0];
}

Symbol Symbol::op_with(const char* type, const Shape& list, proto::Attributes attributes) const {
  return op(type, {builder->list(list)}, std::move(attributes));
}

Symbol Symbol::like(const Scalar& number) const { return builder->number(number, dtype); }

Symbol Symbol::to(DType type) const {
  if (type == dtype) return *this;
  return op("Cast", {}, {{"to", static_cast<int64_t>(proto::element_type_of(type))}}).typed(type);
}

Symbol Symbol::reshape(const Shape& shape) const {
  if (std::ranges::count(shape, 0) == 0) return op_with("Reshape", shape);
  return op_with("Reshape", shape, {{"allowzero", int64_t{1}}});
}

Symbol Symbol::slice(int64_t dim, int64_t start, int64_t end, int64_t step) const {
  return op("Slice",
            {builder->list(start), builder->list(end), builder->list(dim), builder->list(step)});
}

Symbol Symbol::reduce(const char* type, const Dims& dims, bool keepdim) const {
  const proto::Attributes attributes = {{"keepdims", int64_t{keepdim}}};
  return dims.empty() ? op(type, {}, attributes) : op_with(type, dims, attributes);
}

Symbol choose(const Symbol& condition, const Symbol& a, const Symbol& b) {
  return condition.op("Where", {a, b}).typed(a.dtype);
}

std::string Builder::new_name() { return provisional + std::to_string(names_++); }

std::vector<Symbol> Builder::node(const char* type, const std::vector<Symbol>& inputs,
                                  proto::Attributes attributes, DType dtype, int64_t outputs) {
  proto::Node& node = graph_.nodes.emplace_back(type);
  node.name = op_;
  node.attributes = std::move(attributes);
  bool varies = node.op_type.starts_with("Random");
  for (const Symbol& input : inputs) {
    node.inputs.push_back(input.name);
    varies = varies || input.varies;
  }
  while (!node.inputs.empty() && node.inputs.back().empty()) node.inputs.pop_back();
  std::vector<Symbol> results;
  for (int64_t k = 0; k < outputs; ++k) {
    results.push_back({this, node.outputs.emplace_back(new_name()), dtype, varies});
  }
  return results;
}

Symbol Builder::constant(const Tensor& values) {
  return node("Constant", {}, {{"value", proto::Initializer{.values = values}}}, values.dtype())[0];
}

Symbol Builder::number(const Scalar& value, DType dtype) {
  const Tensor values = detail::make_empty({}, dtype, Device());
  value.store(dtype, values.impl().data());
  return constant(values);
}

Symbol Builder::list(const Shape& integers) {
  const Tensor values = detail::make_empty(integers.size(), int64, Device());
  std::ranges::copy(integers, reinterpret_cast<int64_t*>(values.impl().data()));
  return constant(values);
}

Symbol Builder::positions(int64_t count, int64_t dim, int64_t rank) {
  const Symbol all = number(0, int64).op("Range", {number(count, int64), number(1, int64)});
  Shape shape = Shape::filled(rank, 1);
  shape[dim] = count;
  return rank == 1 ? all : all.reshape(shape);
}

Symbol Builder::initializer(const std::string& name, const Tensor& values, proto::Role role) {
  graph_.initializers.push_back({name.empty() ? new_name() : name, {}, values, role});
  return {this, graph_.initializers.back().name, values.dtype(), true};
}

Symbol Builder::untranslated(std::string reason, DType dtype) {
  Symbol result = node("", {}, {}, dtype)[0];
  graph_.nodes.back().name = std::move(reason);
  result.varies = true;
  return result;
}

proto::Graph Builder::finish(std::vector<proto::ValueInfo> inputs,
                             std::vector<proto::ValueInfo> outputs,
                             const std::vector<Symbol>& results) && {
  for (size_t k = 0; k < results.size(); ++k) {
    graph_.nodes.push_back({"Identity", {results[k].name}, {outputs[k].name}, {}, "output"});
  }
  graph_.outputs = std::move(outputs);
  prune(graph_, false);
  graph_.inputs = std::move(inputs);
  check_all_translated(graph_);
  give_names(graph_);
  return std::move(graph_);
}

}  // namespace retape::onnx
