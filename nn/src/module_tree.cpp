#include "module_tree.h"

#include <algorithm>

namespace retape {

detail::ModuleTree::ModuleTree(const nn::Module& root) {
  // members() only lists; it is not const so that one function serves reading and changing.
  auto& module = const_cast<nn::Module&>(root);
  nn::Visitor visitor(*this, module, "", nullptr);
  module.members(visitor);
}

std::vector<NamedTensor> detail::ModuleTree::tensors() const {
  std::vector<NamedTensor> all = parameters;
  all.insert(all.end(), buffers.begin(), buffers.end());
  return all;
}

namespace nn {

Visitor::Visitor(detail::ModuleTree& tree, Module& module, std::string path, const Visitor* parent)
    : tree_(tree), module_(module), path_(std::move(path)), parent_(parent) {
  tree.modules.push_back(&module);
}

std::string Visitor::path_of(std::string_view name) {
  RETAPE_CHECK(!name.empty() && name.find('.') == std::string_view::npos, ValueError,
               R"(members: a name cannot be empty or hold a dot, got "{}")", name);
  RETAPE_CHECK(std::ranges::find(names_, name) == names_.end(), ValueError,
               R"(members: two members are named "{}{}")", path_, name);
  return path_ + names_.emplace_back(name);
}

void Visitor::operator()(std::string_view name, Module& child) {
  const std::string path = path_of(name);
  for (const Visitor* outer = this; outer; outer = outer->parent_) {
    RETAPE_CHECK(&outer->module_ != &child, ValueError,
                 R"(members: "{}" is a module that contains itself)", path);
  }
  Visitor inner(tree_, child, path + ".", this);
  child.members(inner);
}

void Visitor::operator()(std::string_view name, Tensor& parameter) {
  std::string path = path_of(name);
  if (parameter.defined()) tree_.parameters.push_back({std::move(path), parameter});
}

void Visitor::buffer(std::string_view name, Tensor& buffer) {
  std::string path = path_of(name);
  if (buffer.defined()) tree_.buffers.push_back({std::move(path), buffer});
}

}  // namespace nn
}  // namespace retape
