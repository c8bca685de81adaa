#include "retape/onnx/model.h"

#include <numeric>
#include <unordered_map>

namespace retape::onnx {

void Weights::members(nn::Visitor& visitor) {
  for (Held& held : own_) {
    if (held.is_parameter) {
      visitor(held.name, held.tensor);
    } else {
      visitor.buffer(held.name, held.tensor, {.persistent = held.is_persistent});
    }
  }
  for (size_t i = 0; i < children_.size(); ++i) visitor(child_names_[i], children_[i]);
}

void Weights::hold(const std::vector<detail::OnnxWeight>& all, const std::vector<size_t>& positions,
                   size_t skipped) {
  std::unordered_map<std::string, std::vector<size_t>> below;
  for (const size_t position : positions) {
    const std::string rest = all[position].name.substr(skipped);
    const size_t dot = rest.find('.');
    if (dot == std::string::npos) {
      own_.push_back({all[position], position});
      own_.back().name = rest;
      continue;
    }
    std::vector<size_t>& group = below[rest.substr(0, dot)];
    if (group.empty()) child_names_.push_back(rest.substr(0, dot));
    group.push_back(position);
  }
  children_ = std::vector<Weights>(child_names_.size());
  for (size_t i = 0; i < children_.size(); ++i) {
    children_[i].hold(all, below[child_names_[i]], skipped + child_names_[i].size() + 1);
  }
}

void Weights::gather(std::vector<Tensor>& all) const {
  for (const Held& held : own_) all[held.position] = held.tensor;
  for (const Weights& child : children_) child.gather(all);
}

Model::Model(const detail::OnnxImport& imported)
    : program_(imported.program),
      weight_count_(imported.weights.size()),
      serial_(imported.program->serial) {
  std::vector<size_t> positions(weight_count_);
  std::iota(positions.begin(), positions.end(), 0);
  hold(imported.weights, positions, 0);
}

std::vector<Tensor> Model::forward(const std::vector<Tensor>& inputs) const {
  note_use();
  std::vector<Tensor> weights(weight_count_);
  gather(weights);
  return program_->run(weights, inputs);
}

Tensor Model::only_output(const std::vector<Tensor>& inputs) const {
  RETAPE_CHECK(outputs().size() == 1, ValueError,
               "onnx::Model: it has {} outputs; pass the inputs in a vector, use run(), or choose "
               "one output when you load it. The model is {}",
               outputs().size(), program_->signature());
  return forward(inputs)[0];
}

StateDict Model::run(const StateDict& inputs) const {
  std::vector<Tensor> given;
  std::vector<std::string> names;
  for (const auto& [name, tensor] : inputs) {
    names.push_back(name);
    given.push_back(tensor);
  }
  const std::vector<Tensor> results = forward(program_->in_order(given, names));
  StateDict named;
  for (size_t i = 0; i < results.size(); ++i) named.set(outputs()[i].name, results[i]);
  return named;
}

std::string Model::extra_repr() const { return program_->signature(); }

Model load(const std::string& path, const LoadOptions& options) {
  return Model(detail::import_onnx(path, options));
}

Model load_from_bytes(std::string_view bytes, const LoadOptions& options) {
  return Model(detail::import_onnx_from_bytes(bytes, options));
}

}  // namespace retape::onnx
