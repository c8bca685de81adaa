#include "export/dynamic_batch.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "export/values.h"
#include "retape/ops/creation.h"

namespace retape::onnx {
namespace {

constexpr const char* batch_name = "batch";

/// Null unless it is a Constant node.
const Tensor* constant_in(const proto::Node& node) {
  if (node.op_type != "Constant") return nullptr;
  return &std::get<proto::Initializer>(node.attributes.at("value")).values;
}

/// It compares bits, so that a NaN equals itself.
bool has_same_elements(const Tensor& a, const Tensor& b) {
  const Tensor x = detail::read_on_host(a.contiguous());
  const Tensor y = detail::read_on_host(b.contiguous());
  return x.numel() == 0 ||
         std::memcmp(x.impl().data(), y.impl().data(), x.numel() * x.element_size()) == 0;
}

bool is_same_attribute(const proto::Attributes::value_type& a,
                       const proto::Attributes::value_type& b) {
  const auto is_same = [&]<class T>(const T& value) {
    if constexpr (std::is_same_v<T, proto::Initializer>) {
      const Tensor& other = std::get<T>(b.second).values;
      return value.values.shape() == other.shape() && value.values.dtype() == other.dtype();
    } else {
      return value == std::get<T>(b.second);
    }
  };
  return a.first == b.first && a.second.index() == b.second.index() &&
         std::visit(is_same, a.second);
}

/// Null unless all elements are whole numbers.
std::optional<Shape> whole_numbers(const Tensor& values) {
  if (!values.is_floating_point()) return values.to_vector<int64_t>();
  const auto is_whole = [](double x) { return std::abs(x) < 0x1p53 && x == std::trunc(x); };
  if (!std::ranges::all_of(values.to_vector<double>(), is_whole)) return std::nullopt;
  return values.to_vector<int64_t>();
}

proto::Node constant_node(const std::string& name, const Tensor& values) {
  return {"Constant", {}, {name}, {{"value", proto::Initializer{.values = values}}}};
}

Tensor integer_tensor(const Shape& elements, const Shape& shape) {
  return tensor(std::span<const int64_t>(elements.data(), elements.size()), shape,
                {.device = Device()});
}

}  // namespace

void refuse_dynamic_batch(const std::string& difference, int64_t batch) {
  refuse(fmt::format("{} at a batch of {}, so its batch cannot be dynamic", difference, batch));
}

std::string difference_in_form(const proto::Graph& a, const proto::Graph& b) {
  const auto [x, y] =
      std::ranges::mismatch(a.nodes, b.nodes, [](const proto::Node& m, const proto::Node& n) {
        return m.op_type == n.op_type && m.name == n.name && m.inputs == n.inputs &&
               m.outputs == n.outputs &&
               std::ranges::equal(m.attributes, n.attributes, is_same_attribute);
      });
  if (x != a.nodes.end() && y != b.nodes.end()) {
    if (x->name != y->name) return fmt::format("calls {} in place of {}", y->name, x->name);
    return x->name == "constant" ? "makes another tensor from values on the host"
                                 : fmt::format("calls {} in another way", x->name);
  }
  if (x != a.nodes.end() || y != b.nodes.end()) return "returns another number of tensors";
  const auto is_same_tensor = [](const proto::Initializer& m, const proto::Initializer& n) {
    return m.name == n.name && m.values.impl().data() == n.values.impl().data() &&
           m.values.shape() == n.values.shape() && m.values.stride() == n.values.stride();
  };
  if (!std::ranges::equal(a.initializers, b.initializers, is_same_tensor)) {
    return "uses a tensor that an earlier call or another thread has made";
  }
  return "";
}

std::string difference(const proto::Graph& a, const proto::Graph& b) {
  std::string found = difference_in_form(a, b);
  for (size_t i = 0; found.empty() && i < a.nodes.size(); ++i) {
    const Tensor* values = constant_in(a.nodes[i]);
    if (values && !has_same_elements(*values, *constant_in(b.nodes[i]))) {
      found = fmt::format("gives {} another number", a.nodes[i].name);
    }
  }
  return found;
}

BatchedGraph::BatchedGraph(std::array<proto::Graph, 3> traces, int64_t first)
    : graph_(std::move(traces[0])), first_(first) {
  for (int64_t k = 1; k < 3; ++k) {
    if (const std::string found = difference_in_form(graph_, traces[k]); !found.empty()) {
      refuse_dynamic_batch(found, first + k);
    }
  }
  for (size_t i = 0; i < graph_.nodes.size(); ++i) {
    if (const Tensor* values = constant_in(graph_.nodes[i])) {
      fit(i, {*values, *constant_in(traces[1].nodes[i]), *constant_in(traces[2].nodes[i])});
    }
  }
  for (size_t k = 0; k < graph_.outputs.size(); ++k) {
    std::vector<proto::Dim>& dims = *graph_.outputs[k].dims;
    for (size_t d = 0; d < dims.size(); ++d) {
      const int64_t second = traces[1].outputs[k].dims->at(d).size;
      const int64_t third = traces[2].outputs[k].dims->at(d).size;
      if (second == dims[d].size && third == second) continue;
      const bool is_batch = dims[d].size == first && second == first + 1 && third == first + 2;
      dims[d] = {.name = is_batch ? batch_name : ""};
    }
  }
}

void BatchedGraph::fit(size_t position, const std::array<Tensor, 3>& values) {
  if (has_same_elements(values[0], values[1]) && has_same_elements(values[0], values[2])) return;
  const auto refuse_number = [&] {
    refuse(fmt::format(
        "gives {} a number that follows the batch size, but not as a whole multiple of it or "
        "of its square; divide by the size itself, or compute the number with tensors",
        graph_.nodes[position].name));
  };
  const std::optional<Shape> at[] = {whole_numbers(values[0]), whole_numbers(values[1]),
                                     whole_numbers(values[2])};
  if (!at[0] || !at[1] || !at[2]) refuse_number();
  Polynomials& terms = varying_[position];
  for (int64_t i = 0; i < at[0]->size(); ++i) {
    const int64_t v[] = {(*at[0])[i], (*at[1])[i], (*at[2])[i]};
    const bool is_small = std::ranges::all_of(
        v, [](int64_t x) { return x > -(int64_t{1} << 48) && x < int64_t{1} << 48; });
    if (!is_small && (v[0] != v[1] || v[0] != v[2])) refuse_number();
    const int64_t square = (v[2] - v[1]) - (v[1] - v[0]);
    if (std::abs(square) > (int64_t{1} << 60) / (first_ + 2) / (first_ + 2)) refuse_number();
    const int64_t linear = 2 * (v[1] - v[0]) - square * (2 * first_ + 1);
    if (std::abs(linear) > (int64_t{1} << 60) / first_) refuse_number();
    terms.square.push_back(square);
    terms.linear.push_back(linear);
    terms.fixed.push_back(v[0] - (linear + square * first_) * first_ / 2);
  }
}

std::string BatchedGraph::difference_at(const proto::Graph& trace, int64_t batch) const {
  proto::Graph expected = graph_;
  const auto n = static_cast<double>(batch);
  for (const auto& [position, terms] : varying_) {
    Shape elements = terms.fixed;
    for (int64_t i = 0; i < elements.size(); ++i) {
      const double added =
          (static_cast<double>(terms.linear[i]) + static_cast<double>(terms.square[i]) * n) * n / 2;
      elements[i] += static_cast<int64_t>(std::clamp(added, -0x1p61, 0x1p61));
    }
    Tensor& values =
        std::get<proto::Initializer>(expected.nodes[position].attributes.at("value")).values;
    values = integer_tensor(elements, values.shape()).to(values.dtype());
  }
  std::string found = difference(expected, trace);
  const auto fits = [&](const proto::Dim& declared, const proto::Dim& given) {
    return declared.name.empty() ? declared.size < 0 || declared.size == given.size
                                 : given.size == batch;
  };
  for (size_t k = 0; found.empty() && k < trace.outputs.size(); ++k) {
    if (!std::ranges::equal(*graph_.outputs[k].dims, *trace.outputs[k].dims, fits))
      found = "returns another shape";
  }
  return found;
}

void BatchedGraph::compute(const Polynomials& terms, const proto::Node& constant,
                           const std::string& batch, std::vector<proto::Node>& nodes) {
  const Tensor& model = *constant_in(constant);
  const std::string& result = constant.outputs[0];
  int steps = 0;
  const auto next_name = [&] { return fmt::format("{}/{}", result, steps++); };
  const auto term = [&](const Shape& elements) {
    return nodes.emplace_back(constant_node(next_name(), integer_tensor(elements, model.shape())))
        .outputs[0];
  };
  const auto op = [&](const char* type, const std::string& a, const std::string& b) {
    return nodes.emplace_back(proto::Node{type, {a, b}, {next_name()}}).outputs[0];
  };
  const Shape zeros = Shape::filled(terms.fixed.size(), 0);
  std::string sum;
  if (terms.square == zeros) {
    Shape slopes = terms.linear;
    for (int64_t& slope : slopes) slope /= 2;
    sum = op("Mul", term(slopes), batch);
  } else {
    sum = op("Mul", term(terms.square), batch);
    sum = op("Mul", op("Add", sum, term(terms.linear)), batch);
    sum = op("Div", sum, term(Shape::filled(zeros.size(), 2)));
  }
  if (terms.fixed != zeros) sum = op("Add", sum, term(terms.fixed));
  if (model.dtype() != int64) {
    nodes.push_back({"Cast",
                     {sum},
                     {""},
                     {{"to", static_cast<int64_t>(proto::element_type_of(model.dtype()))}}});
  }
  nodes.back().outputs[0] = result;
}

proto::Graph BatchedGraph::with_dynamic_batch(
    const std::vector<std::optional<int64_t>>& batch_dims) const {
  proto::Graph graph = {{}, graph_.initializers, graph_.inputs, graph_.outputs};
  const std::string batch = "/batch";
  for (size_t i = 0; i < batch_dims.size(); ++i) {
    if (!batch_dims[i]) continue;
    (*graph.inputs[i].dims)[*batch_dims[i]] = {.name = batch_name};
    if (!graph.nodes.empty()) continue;
    graph.nodes = {{"Shape", {graph.inputs[i].name}, {"/batch/shape"}},
                   constant_node("/batch/dim", integer_tensor(*batch_dims[i], {})),
                   {"Gather", {"/batch/shape", "/batch/dim"}, {batch}}};
  }
  for (size_t i = 0; i < graph_.nodes.size(); ++i) {
    const proto::Node& node = graph_.nodes[i];
    const auto found = varying_.find(i);
    if (found == varying_.end()) {
      graph.nodes.push_back(node);
      continue;
    }
    // The sizes of a Reshape come right before it. If just one of them varies, it can be left open.
    const Polynomials& terms = found->second;
    const proto::Node& next = graph_.nodes[i + 1];
    Shape sizes = terms.fixed;
    for (int64_t d = 0; d < sizes.size(); ++d) {
      if (terms.linear[d] != 0 || terms.square[d] != 0) sizes[d] = -1;
    }
    if (next.op_type == "Reshape" && next.inputs[1] == node.outputs[0] && next.attributes.empty() &&
        std::ranges::count(sizes, -1) == 1) {
      graph.nodes.push_back(constant_node(node.outputs[0], integer_tensor(sizes, sizes.size())));
    } else {
      compute(terms, node, batch, graph.nodes);
    }
  }
  return graph;
}

}  // namespace retape::onnx
