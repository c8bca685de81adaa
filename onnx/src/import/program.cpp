#include "retape/onnx/detail/program.h"

#include <algorithm>
#include <atomic>

#include "format/prune.h"
#include "format/reader.h"
#include "import/linker.h"
#include "import/operator.h"
#include "import/pytorch_weights.h"
#include "import/roles.h"

namespace retape::onnx {
namespace {

ValueInfo public_form(const proto::ValueInfo& info) {
  ValueInfo form = {info.name, proto::dtype_of(info.type), {}, {}};
  if (!info.dims) return form;
  form.shape.emplace();
  for (const proto::Dim& dim : *info.dims) {
    form.shape->push_back(dim.size);
    form.dim_names.push_back(dim.name);
  }
  return form;
}

std::string shape_text(const ValueInfo& info) {
  std::string text;
  for (int64_t d = 0; d < info.shape->size(); ++d) {
    const int64_t size = (*info.shape)[d];
    const std::string& name = info.dim_names[d];
    text += (d > 0 ? ", " : "") + (size >= 0 ? std::to_string(size) : name.empty() ? "?" : name);
  }
  return text;
}

void check_input(const ValueInfo& declared, const Tensor& given, const Frame& frame) {
  RETAPE_CHECK(given.defined(), ValueError, R"(onnx::Model: the input "{}" is undefined)",
               declared.name);
  if (declared.dtype) {
    const DType dtype = frame.dtypes[static_cast<int>(*declared.dtype)];
    const bool is_cast =
        is_floating_point(dtype) && autocast_dtype(given.device()) == given.dtype();
    RETAPE_CHECK(given.dtype() == dtype || is_cast, DTypeError,
                 R"(onnx::Model: the input "{}" must be {}, got {})", declared.name, dtype,
                 given.dtype());
  }
  const auto fits = [](int64_t wanted, int64_t size) { return wanted < 0 || wanted == size; };
  RETAPE_CHECK(!declared.shape || std::ranges::equal(*declared.shape, given.shape(), fits),
               ShapeError,
               R"(onnx::Model: the input "{}" must have shape ({}), got {}; a file takes other )"
               "sizes only in the dims that were exported as dynamic",
               declared.name, shape_text(declared), given.shape());
}

class Program final : public detail::OnnxProgram {
 public:
  /// Adds the parameters and buffers to `weights`.
  Program(const proto::Model& model, const Linked& linked, std::vector<detail::OnnxWeight>& weights)
      : main_(linked.main), slot_count_(linked.slot_count) {
    static std::atomic<uint64_t> count = 0;
    serial = ++count;
    for (const auto& input : model.graph.inputs) inputs.push_back(public_form(input));
    for (const auto& output : model.graph.outputs) outputs.push_back(public_form(output));
    for (const Stored& stored : linked.stored) {
      const proto::Role role = role_of(stored, model);
      if (role == proto::Role::constant) {
        constants_.emplace_back(stored.slot, stored.values);
        continue;
      }
      const bool is_parameter = role == proto::Role::parameter;
      weights.push_back({stored.name,
                         stored.values.to(get_default_device()).requires_grad_(is_parameter),
                         is_parameter, stored.is_initializer});
      weights_.push_back({stored.slot, stored.values.dtype()});
    }
    make_names_fit(weights);
  }

  std::vector<Tensor> run(const std::vector<Tensor>& weights,
                          const std::vector<Tensor>& given) const override {
    RETAPE_CHECK(given.size() == inputs.size(), ValueError,
                 "onnx::Model: expected {} inputs, got {}. The model is {}", inputs.size(),
                 given.size(), signature());
    RETAPE_CHECK(
        weights.size() == weights_.size() && std::ranges::all_of(weights, &Tensor::defined),
        ValueError, "onnx::Model: one of its weights has been removed");
    Frame frame = frame_for(weights, given);
    std::vector<Value> values;
    for (size_t i = 0; i < given.size(); ++i) {
      check_input(inputs[i], given[i], frame);
      values.push_back({given[i]});
    }
    std::vector<Tensor> results;
    for (const Value& value : frame.run(*main_, std::move(values))) {
      results.push_back(frame.tensor_of(value));
    }
    return results;
  }

 private:
  struct WeightSlot {
    int slot;
    DType in_file;
  };

  Frame frame_for(const std::vector<Tensor>& weights, const std::vector<Tensor>& given) const {
    Frame frame = {std::vector<Value>(slot_count_), get_default_device(), {}};
    for (const auto& [slot, values] : constants_) frame.slots[slot] = {values, true};
    for (size_t i = 0; i < weights.size(); ++i) frame.slots[weights_[i].slot] = {weights[i]};
    if (!weights.empty()) {
      frame.device = weights[0].device();
    } else if (!given.empty() && given[0].defined()) {
      frame.device = given[0].device();
    }
    const std::optional<DType> converted = precision_of(weights, given);
    for (int i = 0; i < dtype_count; ++i) {
      const auto dtype = static_cast<DType>(i);
      frame.dtypes[i] = is_floating_point(dtype) ? converted.value_or(dtype) : dtype;
    }
    return frame;
  }

  /// The dtype that the module has been converted to, if any, which casts and constants follow.
  /// Without floating-point weights, the inputs decide.
  std::optional<DType> precision_of(const std::vector<Tensor>& weights,
                                    const std::vector<Tensor>& given) const {
    bool has_floats = false;
    for (size_t i = 0; i < weights.size(); ++i) {
      if (!weights[i].is_floating_point()) continue;
      if (weights[i].dtype() != weights_[i].in_file) return weights[i].dtype();
      has_floats = true;
    }
    for (size_t i = 0; !has_floats && i < given.size(); ++i) {
      const DType declared = inputs[i].dtype.value_or(int64);
      if (is_floating_point(declared) && given[i].defined() && given[i].is_floating_point() &&
          given[i].dtype() != declared) {
        return given[i].dtype();
      }
    }
    return std::nullopt;
  }

  std::shared_ptr<const Block> main_;
  int slot_count_;
  std::vector<std::pair<int, Tensor>> constants_;
  std::vector<WeightSlot> weights_;
};

void choose_outputs(proto::Graph& graph, const std::vector<std::string>& names) {
  std::vector<proto::ValueInfo> chosen;
  for (const std::string& name : names) {
    const auto declared = std::ranges::find(graph.outputs, name, &proto::ValueInfo::name);
    const auto makes = [&](const proto::Node& node) {
      return std::ranges::count(node.outputs, name) > 0;
    };
    RETAPE_CHECK(declared != graph.outputs.end() || std::ranges::any_of(graph.nodes, makes),
                 ValueError, R"(onnx::load: no node has an output named "{}")", name);
    chosen.push_back(declared != graph.outputs.end() ? *declared : proto::ValueInfo{name});
  }
  graph.outputs = std::move(chosen);
}

void choose_parameters(std::vector<Stored>& stored, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const auto found = std::ranges::find(stored, name, &Stored::name);
    RETAPE_CHECK(found != stored.end() && found->values.is_floating_point(), ValueError,
                 R"(onnx::load: the model uses no floating-point tensor named "{}")", name);
    found->role = proto::Role::parameter;
  }
}

detail::OnnxImport import_from(const detail::Source& source,
                               std::optional<std::filesystem::path> path,
                               const LoadOptions& options) {
  proto::Model model = read_model(source, std::move(path));
  if (model.opset < oldest_opset || model.opset > newest_opset) {
    source.reject(
        "it has opset {}, and retape reads {} to {}; export it with one of those, or "
        "convert it with onnx.version_converter",
        model.opset, oldest_opset, newest_opset);
  }
  if (!options.outputs.empty()) choose_outputs(model.graph, options.outputs);
  if (model.graph.outputs.empty()) source.reject("its graph has no output");
  restore_pytorch_weights(model);
  prune(model.graph, !options.outputs.empty());
  Linked linked = link(model, source);
  choose_parameters(linked.stored, options.parameters);
  detail::OnnxImport imported;
  imported.program = std::make_shared<const Program>(model, linked, imported.weights);
  return imported;
}

}  // namespace
}  // namespace retape::onnx

namespace retape::detail {

std::vector<Tensor> OnnxProgram::in_order(const std::vector<Tensor>& given,
                                          const std::vector<std::string>& names) const {
  if (names.empty()) return given;
  std::vector<Tensor> ordered(given.begin(), given.end() - std::ssize(names));
  const size_t unnamed = ordered.size();
  ordered.resize(std::max(unnamed, inputs.size()));
  for (size_t i = 0; i < names.size(); ++i) {
    const auto found = std::ranges::find(inputs, names[i], &onnx::ValueInfo::name);
    RETAPE_CHECK(found != inputs.end(), ValueError,
                 R"(onnx::Model: it has no input named "{}". The model is {})", names[i],
                 signature());
    Tensor& place = ordered[found - inputs.begin()];
    RETAPE_CHECK(!place.defined(), ValueError, R"(onnx::Model: the input "{}" is given twice)",
                 names[i]);
    place = given[unnamed + i];
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    RETAPE_CHECK(ordered[i].defined(), ValueError, R"(onnx::Model: the input "{}" is missing)",
                 inputs[i].name);
  }
  return ordered;
}

std::string OnnxProgram::signature() const {
  const auto listed = [](const std::vector<onnx::ValueInfo>& values) {
    std::string text;
    for (const onnx::ValueInfo& value : values) {
      text += (text.empty() ? "" : ", ") + value.name;
      if (value.dtype) text += fmt::format(": {}", brief(*value.dtype));
      if (value.shape) text += '[' + onnx::shape_text(value) + ']';
    }
    return text;
  };
  return listed(inputs) + " -> " + listed(outputs);
}

OnnxImport import_onnx(const std::string& path, const onnx::LoadOptions& options) {
  return onnx::import_from(Source::file("onnx::load", path), path, options);
}

OnnxImport import_onnx_from_bytes(std::string_view bytes, const onnx::LoadOptions& options) {
  return onnx::import_from(Source::memory("onnx::load_from_bytes", bytes), {}, options);
}

}  // namespace retape::detail
