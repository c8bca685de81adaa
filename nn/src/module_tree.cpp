#include "module_tree.h"

#include <algorithm>
#include <unordered_set>

namespace retape {
namespace detail {

ModuleTree::ModuleTree(const nn::Module& root) {
  // members() only lists; it is not const so that one function serves reading and changing.
  auto& module = const_cast<nn::Module&>(root);
  nodes.push_back({&module, ""});
  nn::Visitor visitor(*this, 0, nullptr);
  module.members(visitor);
}

std::vector<NamedTensor> ModuleTree::parameters() const {
  std::vector<NamedTensor> all;
  for (const Node& node : nodes) {
    all.insert(all.end(), node.parameters.begin(), node.parameters.end());
  }
  return all;
}

std::vector<NamedTensor> ModuleTree::buffers() const {
  std::vector<NamedTensor> all;
  for (const Node& node : nodes) {
    for (const Buffer& buffer : node.buffers) all.push_back(buffer.named);
  }
  return all;
}

std::vector<NamedTensor> ModuleTree::tensors() const {
  std::vector<NamedTensor> all = parameters();
  for (NamedTensor& buffer : buffers()) all.push_back(std::move(buffer));
  return all;
}

std::vector<NamedTensor> without_ties(const std::vector<NamedTensor>& listed) {
  std::unordered_set<const void*> seen;
  std::vector<NamedTensor> distinct;
  for (const NamedTensor& entry : listed) {
    if (seen.insert(&entry.tensor.impl()).second) distinct.push_back(entry);
  }
  return distinct;
}

}  // namespace detail

namespace nn {

std::string Visitor::path_of(std::string_view name) {
  RETAPE_CHECK(!name.empty() && name.find('.') == std::string_view::npos, ValueError,
               R"(members: a name cannot be empty or hold a dot, got "{}")", name);
  std::string path = fmt::format("{}{}{}", tree_.nodes[node_].path, parent_ ? "." : "", name);
  RETAPE_CHECK(std::ranges::find(names_, name) == names_.end(), ValueError,
               R"(members: two members are named "{}")", path);
  names_.emplace_back(name);
  return path;
}

void Visitor::operator()(std::string_view name, Module& child) {
  std::string path = path_of(name);
  for (const Visitor* outer = this; outer; outer = outer->parent_) {
    RETAPE_CHECK(tree_.nodes[outer->node_].module != &child, ValueError,
                 R"(members: "{}" is a module that contains itself)", path);
  }
  const int64_t node = std::ssize(tree_.nodes);
  tree_.nodes[node_].children.push_back(node);
  tree_.nodes.push_back({&child, std::move(path)});
  Visitor inner(tree_, node, this);
  child.members(inner);
}

void Visitor::operator()(std::string_view name, Tensor& parameter) {
  std::string path = path_of(name);
  if (parameter.defined()) tree_.nodes[node_].parameters.push_back({std::move(path), parameter});
}

void Visitor::buffer(std::string_view name, Tensor& buffer, const BufferOptions& options) {
  std::string path = path_of(name);
  if (!buffer.defined()) return;
  tree_.nodes[node_].buffers.push_back({{std::move(path), buffer}, options.persistent});
}

}  // namespace nn
}  // namespace retape
