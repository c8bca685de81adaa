#include "format/writer.h"

#include <protozero/pbf_writer.hpp>

#include "format/fields.h"
#include "format/reader.h"

namespace retape::onnx {
namespace {

using protozero::pbf_writer;

/// The first that has metadata on tensors.
constexpr int64_t written_ir_version = 10;

void check_file_size(size_t bytes) {
  RETAPE_CHECK(bytes <= largest_file, ValueError,
               "onnx::save: the model is larger than the 2 GiB that one ONNX file can hold");
}

class ModelWriter {
 public:
  std::string write(const proto::Graph& graph) && {
    {
      pbf_writer model(bytes_);
      model.add_int64(field::model::ir_version, written_ir_version);
      model.add_string(field::model::producer_name, "retape");
      pbf_writer(model, field::model::opset_import).add_int64(field::opset::version, written_opset);
      write_graph({model, field::model::graph}, graph);
    }
    check_file_size(bytes_.size());
    return std::move(bytes_);
  }

 private:
  void write_graph(pbf_writer out, const proto::Graph& graph) {
    using namespace field::graph;
    for (const proto::Node& each : graph.nodes) write_node({out, node}, each);
    out.add_string(name, "retape");
    for (const auto& each : graph.initializers) write_tensor({out, initializer}, each);
    for (const proto::ValueInfo& each : graph.inputs) write_value_info({out, input}, each);
    for (const proto::ValueInfo& each : graph.outputs) write_value_info({out, output}, each);
  }

  void write_node(pbf_writer out, const proto::Node& node) {
    using namespace field::node;
    for (const std::string& each : node.inputs) out.add_string(input, each);
    for (const std::string& each : node.outputs) out.add_string(output, each);
    out.add_string(name, node.name);
    out.add_string(op_type, node.op_type);
    for (const auto& [key, value] : node.attributes) {
      pbf_writer inner(out, attribute);
      inner.add_string(field::attribute::name, key);
      const uint32_t written = write_attribute(inner, value);
      inner.add_int32(field::attribute::type, field::attribute::type_of(written));
    }
  }

  /// Returns the field that it has used.
  uint32_t write_attribute(pbf_writer& out, const proto::Attribute& value) {
    using namespace field::attribute;
    if (const auto* integer = std::get_if<int64_t>(&value)) {
      out.add_int64(i, *integer);
      return i;
    }
    if (const auto* real = std::get_if<double>(&value)) {
      out.add_float(f, static_cast<float>(*real));
      return f;
    }
    if (const auto* text = std::get_if<std::string>(&value)) {
      out.add_string(s, *text);
      return s;
    }
    if (const auto* integers = std::get_if<Shape>(&value)) {
      for (const int64_t each : *integers) out.add_int64(ints, each);
      return ints;
    }
    if (const auto* texts = std::get_if<std::vector<std::string>>(&value)) {
      for (const std::string& each : *texts) out.add_string(strings, each);
      return strings;
    }
    write_tensor({out, t}, std::get<proto::Initializer>(value));
    return t;
  }

  void write_tensor(pbf_writer out, const proto::Initializer& tensor) {
    using namespace field::tensor;
    const size_t size = tensor.values.numel() * tensor.values.element_size();
    check_file_size(bytes_.size() + size);
    const Tensor values = detail::read_on_host(tensor.values.detach().contiguous());
    for (const int64_t each : values.shape()) out.add_int64(dims, each);
    out.add_int32(data_type, static_cast<int32_t>(proto::element_type_of(values.dtype())));
    if (!tensor.name.empty()) out.add_string(name, tensor.name);
    out.add_bytes(raw_data, size > 0 ? reinterpret_cast<const char*>(values.impl().data()) : "",
                  size);
    if (tensor.role == proto::Role::unknown) return;
    pbf_writer entry(out, metadata_props);
    entry.add_string(field::entry::key, field::role_key);
    entry.add_string(field::entry::value,
                     tensor.role == proto::Role::parameter ? "parameter" : "buffer");
  }

  static void write_value_info(pbf_writer out, const proto::ValueInfo& info) {
    // protozero drops a nested message that stays empty, but here those have a meaning.
    std::string shape;
    for (const proto::Dim& dim : *info.dims) {
      std::string bytes;
      if (dim.size >= 0) pbf_writer(bytes).add_int64(field::dim::value, dim.size);
      if (!dim.name.empty()) pbf_writer(bytes).add_string(field::dim::param, dim.name);
      pbf_writer(shape).add_message(field::shape::dim, bytes);
    }
    out.add_string(field::value_info::name, info.name);
    pbf_writer type(out, field::value_info::type);
    pbf_writer tensor(type, field::type::tensor_type);
    tensor.add_int32(field::tensor_type::elem_type, static_cast<int32_t>(info.type));
    tensor.add_message(field::tensor_type::shape, shape);
  }

  std::string bytes_;
};

}  // namespace

std::string write_model(const proto::Graph& graph) { return ModelWriter().write(graph); }

}  // namespace retape::onnx
