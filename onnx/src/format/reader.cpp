#include "format/reader.h"

#include "format/tensor_reader.h"
#include "format/wire.h"

namespace retape::onnx {
namespace {

/// How deep If, Loop and Scan may lie in each other.
constexpr int deepest_graph = 32;

std::string domain_in(Message& message) {
  std::string domain = message.text();
  return domain == "ai.onnx" ? "" : domain;
}

std::vector<proto::Dim> read_dims(Message shape) {
  std::vector<proto::Dim> dims;
  while (shape.next()) {
    proto::Dim& dim = dims.emplace_back();
    for (Message message = shape.message(); message.next();) {
      switch (message.field()) {
        case field::dim::value: dim.size = std::max<int64_t>(message.integer(), -1); break;
        case field::dim::param: dim.name = message.text(); break;
        default: message.skip();
      }
    }
  }
  return dims;
}

void read_type(Message type, proto::ValueInfo& info) {
  while (type.next()) {
    if (type.field() != field::type::tensor_type) {
      info.is_tensor = info.is_tensor && type.field() == field::type::denotation;
      type.skip();
      continue;
    }
    for (Message message = type.message(); message.next();) {
      switch (message.field()) {
        using namespace field::tensor_type;
        case elem_type: info.type = static_cast<proto::ElementType>(message.integer()); break;
        case shape: info.dims = read_dims(message.message()); break;
        default: message.skip();
      }
    }
  }
}

proto::ValueInfo read_value_info(Message message) {
  proto::ValueInfo info;
  while (message.next()) {
    switch (message.field()) {
      using namespace field::value_info;
      case name: info.name = message.text(); break;
      case type: read_type(message.message(), info); break;
      case metadata_props: message.add_entry(info.metadata); break;
      default: message.skip();
    }
  }
  return info;
}

class ModelReader {
 public:
  ModelReader(const detail::Source& source, std::optional<std::filesystem::path> path)
      : source_(source), tensors_(source, std::move(path)) {}

  proto::Model read(Message message) && {
    bool has_graph = false;
    while (message.next()) {
      switch (message.field()) {
        using namespace field::model;
        case producer_name: model_.producer = message.text(); break;
        case opset_import: read_opset(message.message()); break;
        case graph:
          model_.graph = read_graph(message.message(), 0);
          has_graph = true;
          break;
        case functions: model_.has_functions = true; [[fallthrough]];
        default: message.skip();
      }
    }
    if (!has_graph) source_.reject("it is not an ONNX model, since it holds no graph");
    return std::move(model_);
  }

 private:
  void read_opset(Message message) {
    std::string domain;
    int64_t version = 0;
    while (message.next()) {
      switch (message.field()) {
        case field::opset::domain: domain = domain_in(message); break;
        case field::opset::version: version = message.integer(); break;
        default: message.skip();
      }
    }
    if (domain.empty()) model_.opset = std::max(model_.opset, version);
  }

  proto::Graph read_graph(Message message, int depth) {
    if (depth > deepest_graph)
      source_.reject("its graphs are nested more than {} deep", deepest_graph);
    proto::Graph graph;
    while (message.next()) {
      switch (message.field()) {
        using namespace field::graph;
        case node: graph.nodes.push_back(read_node(message.message(), depth)); break;
        case initializer: graph.initializers.push_back(tensors_.read(message.message())); break;
        case input: graph.inputs.push_back(read_value_info(message.message())); break;
        case output: graph.outputs.push_back(read_value_info(message.message())); break;
        case value_info: graph.values.push_back(read_value_info(message.message())); break;
        case metadata_props: message.add_entry(graph.metadata); break;
        case sparse_initializer:
          source_.reject("it has sparse weights, which retape does not read");
        default: message.skip();
      }
    }
    return graph;
  }

  proto::Node read_node(Message message, int depth) {
    proto::Node node;
    std::map<std::string, std::string> metadata;
    while (message.next()) {
      switch (message.field()) {
        using namespace field::node;
        case input: node.inputs.push_back(message.text()); break;
        case output: node.outputs.push_back(message.text()); break;
        case name: node.name = message.text(); break;
        case op_type: node.op_type = message.text(); break;
        case domain: node.domain = domain_in(message); break;
        case metadata_props: message.add_entry(metadata); break;
        case attribute: read_attribute(message.message(), depth, node.attributes); break;
        default: message.skip();
      }
    }
    node.origin = std::move(metadata["pkg.torch.onnx.fx_node"]);
    return node;
  }

  void read_attribute(Message message, int depth, proto::Attributes& attributes) {
    using namespace field::attribute;
    std::string key;
    int64_t kind = 0;
    // A writer may leave out a field that has its default, so only the type says which one counts.
    int64_t integer = 0;
    double real = 0;
    std::string text;
    Shape integers;
    std::vector<double> reals;
    std::vector<std::string> texts;
    proto::Attribute value;
    while (message.next()) {
      switch (message.field()) {
        case name: key = message.text(); break;
        case type: kind = message.integer(); break;
        case i: integer = message.integer(); break;
        case f: real = message.single(); break;
        case s: text = message.text(); break;
        case ints: message.append_integers(integers); break;
        case floats: message.append_floats(reals); break;
        case strings: texts.push_back(message.text()); break;
        case t: value = tensors_.read(message.message()); break;
        case g:
          value = std::make_shared<const proto::Graph>(read_graph(message.message(), depth + 1));
          break;
        default: message.skip();
      }
    }
    if (kind == type_of(i)) value = integer;
    if (kind == type_of(f)) value = real;
    if (kind == type_of(s)) value = std::move(text);
    if (kind == type_of(ints)) value = std::move(integers);
    if (kind == type_of(floats)) value = std::move(reals);
    if (kind == type_of(strings)) value = std::move(texts);
    attributes[key] = std::move(value);
  }

  const detail::Source& source_;
  TensorReader tensors_;
  proto::Model model_;
};

}  // namespace

proto::Model read_model(const detail::Source& source, std::optional<std::filesystem::path> path) {
  if (source.size() > largest_file) source.reject("an ONNX model cannot be larger than 2 GiB");
  const std::string bytes = source.text(0, source.size(), "the model");
  if (bytes.starts_with("version https://git-lfs")) {
    source.reject("it is a Git LFS pointer and not the model; run `git lfs pull`");
  }
  try {
    return ModelReader(source, std::move(path)).read(Message(bytes));
  } catch (const protozero::exception&) {
    source.reject("it is not an ONNX model, or it is truncated or damaged");
  }
}

}  // namespace retape::onnx
