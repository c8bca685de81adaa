#include "import/node.h"

#include <algorithm>

namespace retape::onnx {

template <class T>
T Node::attribute(std::string_view name, std::optional<T> fallback) {
  const auto found = node_.attributes.find(name);
  if (found == node_.attributes.end()) {
    if (!fallback) throw Unsupported{fmt::format("without the attribute {}", name)};
    return *fallback;
  }
  asked_.insert(found->first);
  const T* value = std::get_if<T>(&found->second);
  if (!value) throw Unsupported{fmt::format("with an attribute {} of another type", name)};
  return *value;
}

int64_t Node::integer(std::string_view name, std::optional<int64_t> fallback) {
  return attribute(name, fallback);
}

double Node::real(std::string_view name, std::optional<double> fallback) {
  return attribute(name, fallback);
}

std::string Node::text(std::string_view name, std::optional<std::string> fallback) {
  return attribute(name, std::move(fallback));
}

Shape Node::integers(std::string_view name) { return attribute<Shape>(name, Shape()); }

std::vector<double> Node::reals(std::string_view name) {
  return attribute<std::vector<double>>(name, std::vector<double>());
}

std::vector<std::string> Node::texts(std::string_view name) {
  return attribute<std::vector<std::string>>(name, std::vector<std::string>());
}

Tensor Node::tensor(std::string_view name) {
  const auto given = attribute<proto::Initializer>(name, {});
  require(given.values.defined(), "of type " + proto::name_of(given.type));
  return given.values;
}

std::optional<DType> Node::dtype(std::string_view name) {
  if (!has(name)) return std::nullopt;
  const auto type = static_cast<proto::ElementType>(integer(name));
  require(proto::dtype_of(type).has_value(), "with the type " + proto::name_of(type));
  return proto::dtype_of(type);
}

std::shared_ptr<const Block> Node::block(std::string_view name) {
  attribute<std::shared_ptr<const proto::Graph>>(name, {});
  return blocks_.find(name)->second;
}

int Node::position_of(std::string_view name, std::initializer_list<std::string_view> texts) {
  const std::string given = text(name, std::string(*texts.begin()));
  const auto* found = std::ranges::find(texts, given);
  require(found != texts.end(), fmt::format("with {} {}", name, given));
  return static_cast<int>(found - texts.begin());
}

void Node::check_all_were_asked_for() const {
  for (const auto& [name, value] : node_.attributes) {
    require(asked_.contains(name), "with the attribute " + name);
  }
}

}  // namespace retape::onnx
