#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "retape/autograd/list_function.h"
#include "retape/func/options.h"
#include "retape/io/state_dict.h"

// A tree is a Tensor, a StateDict, or a tuple, pair, array, vector, optional, map, ValuesAndIndices
// or WithAux of trees. Anything else in a tree passes through a transform as it is.

namespace retape::detail {

template <class T, template <class...> class Template>
inline constexpr bool is_instance = false;
template <class... Args, template <class...> class Template>
inline constexpr bool is_instance<Template<Args...>, Template> = true;

template <class T>
inline constexpr bool is_std_array = false;
template <class T, size_t N>
inline constexpr bool is_std_array<std::array<T, N>> = true;

template <class T>
concept PairOrTuple = is_instance<T, std::tuple> || is_instance<T, std::pair>;

template <class T>
concept Map = requires { typename T::mapped_type; };

template <class T>
consteval bool holds_tensors() {
  if constexpr (is_instance<T, std::vector> || is_std_array<T> || is_instance<T, std::optional>) {
    return holds_tensors<typename T::value_type>();
  } else if constexpr (Map<T>) {
    return holds_tensors<typename T::mapped_type>();
  } else {
    return std::is_same_v<T, Tensor> || std::is_same_v<T, StateDict> || PairOrTuple<T> ||
           std::is_same_v<T, ValuesAndIndices> || is_instance<T, func::WithAux>;
  }
}

/// The same tree with `replace(tensor)` in the place of each tensor, in order.
template <class Tree, class Replace>
auto map_tree(const Tree& tree, const Replace& replace) {
  // Braces are used throughout, since they evaluate from left to right.
  const auto each = [&](const auto& part) { return map_tree(part, replace); };
  if constexpr (!holds_tensors<Tree>()) {
    return tree;
  } else if constexpr (std::is_same_v<Tree, Tensor>) {
    return replace(tree);
  } else if constexpr (std::is_same_v<Tree, StateDict>) {
    static_assert(std::is_same_v<decltype(replace(Tensor())), Tensor>,
                  "a StateDict holds only tensors, so it cannot hold a Jacobian's or a Hessian's "
                  "blocks for several inputs; use a vector of tensors");
    Tree mapped = tree;
    for (const auto& [name, tensor] : tree) mapped.set(name, replace(tensor));
    return mapped;
  } else if constexpr (is_instance<Tree, std::vector>) {
    std::vector<decltype(each(tree[0]))> mapped;
    mapped.reserve(tree.size());
    for (const auto& part : tree) mapped.push_back(each(part));
    return mapped;
  } else if constexpr (is_instance<Tree, std::optional>) {
    return tree ? std::optional(each(*tree)) : std::nullopt;
  } else if constexpr (Map<Tree>) {
    static_assert(std::is_same_v<decltype(replace(Tensor())), Tensor>,
                  "a map cannot hold a Jacobian's blocks for several inputs; use a vector");
    Tree mapped = tree;
    for (const auto& [key, part] : tree) mapped.at(key) = each(part);
    return mapped;
  } else if constexpr (is_std_array<Tree>) {
    using Mapped = std::array<decltype(each(tree[0])), std::tuple_size_v<Tree>>;
    return std::apply([&](const auto&... parts) { return Mapped{each(parts)...}; }, tree);
  } else if constexpr (is_instance<Tree, std::tuple>) {
    return std::apply(
        [&](const auto&... parts) { return std::tuple<decltype(each(parts))...>{each(parts)...}; },
        tree);
  } else if constexpr (is_instance<Tree, std::pair>) {
    return std::pair{each(tree.first), each(tree.second)};
  } else if constexpr (is_instance<Tree, func::WithAux>) {
    return func::WithAux{each(tree.value), each(tree.aux)};
  } else {
    return ValuesAndIndices{replace(tree.values), replace(tree.indices)};
  }
}

/// Appends the tensors of a tree to a list.
template <class Tree>
void flatten(const Tree& tree, Tensors& list) {
  if constexpr (std::is_same_v<Tree, StateDict>) {
    for (const NamedTensor& entry : tree) list.push_back(entry.tensor);
  } else if constexpr (holds_tensors<Tree>()) {
    map_tree(tree, [&](const Tensor& tensor) { return list.emplace_back(tensor); });
  }
}

template <class Tree>
Tensors flattened(const Tree& tree) {
  Tensors list;
  flatten(tree, list);
  return list;
}

/// Hands out the tensors of a list in order, in the forms of trees.
class Unflattener {
 public:
  explicit Unflattener(const Tensors& list) : next_(list.data()) {}

  /// A model without tensors comes back as the very object, so that a module is not copied.
  template <class Tree>
  decltype(auto) like(Tree& model) {
    if constexpr (holds_tensors<std::remove_const_t<Tree>>()) {
      return map_tree(model, [&](const Tensor& /*old*/) { return *next_++; });
    } else {
      return (model);
    }
  }

 private:
  const Tensor* next_;
};

/// The tensors of `tree`, which must have the form of `model`. StateDicts and maps are matched by
/// name.
template <class Tree>
void flatten_like(const char* op, const Tree& model, const Tree& tree, Tensors& list) {
  if constexpr (std::is_same_v<Tree, StateDict> || is_instance<Tree, std::vector> || Map<Tree>) {
    RETAPE_CHECK(tree.size() == model.size(), ValueError, "{}: got {} entries where there are {}",
                 op, tree.size(), model.size());
  }
  if constexpr (std::is_same_v<Tree, StateDict>) {
    for (const NamedTensor& entry : model) list.push_back(tree[entry.name]);
  } else if constexpr (Map<Tree>) {
    for (const auto& [key, part] : model) flatten_like(op, part, tree.at(key), list);
  } else if constexpr (is_instance<Tree, std::vector>) {
    for (size_t i = 0; i < model.size(); ++i) flatten_like(op, model[i], tree[i], list);
  } else if constexpr (PairOrTuple<Tree> || is_std_array<Tree>) {
    [&]<size_t... I>(std::index_sequence<I...>) {
      (flatten_like(op, std::get<I>(model), std::get<I>(tree), list), ...);
    }(std::make_index_sequence<std::tuple_size_v<Tree>>());
  } else {
    flatten(tree, list);
  }
}

}  // namespace retape::detail
