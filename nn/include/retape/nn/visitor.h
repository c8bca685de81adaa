#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/tensor.h"
#include "retape/core/watch.h"
#include "retape/nn/detail/cloning.h"

namespace retape {
namespace detail {

class ModuleTree;

/// The bytes of an object, as far as its type is known.
struct Extent {
  const void* start = nullptr;
  size_t bytes = 0;
};

template <class T>
concept Iterable = std::is_array_v<T> || requires(T& items) { items.begin() != items.end(); };

template <class T>
concept Nullable = requires(T& holder) {
  *holder;
  static_cast<bool>(holder);
};

template <class T>
concept Listable =
    std::is_base_of_v<nn::Module, T> || std::is_same_v<T, Tensor> || Iterable<T> || Nullable<T>;

}  // namespace detail

namespace nn {

struct BufferOptions {
  bool persistent = true;  ///< whether it is part of the state dict
};

/// What a module lists its members to. Names are distinct within a module and hold no dot.
/// An undefined tensor, such as an absent bias, is left out, as is a null pointer or empty
/// optional.
class RETAPE_API Visitor {
 public:
  Visitor(const Visitor&) = delete;
  Visitor& operator=(const Visitor&) = delete;
  ~Visitor() = default;

  /// Lists a child module or a parameter, or a vector, array, optional or pointer of them. Items
  /// are named by position, as in "blocks.0".
  template <class Member>
    requires detail::Listable<std::remove_reference_t<Member>>
  void operator()(std::string_view name, Member&& member) {
    watch_ ? watch(member) : add(claim(name), member);
  }
  void operator()(std::string_view name, Module& child);

  /// State that is moved and copied with the parameters, but not trained.
  void buffer(std::string_view name, Tensor& buffer, const BufferOptions& options = {});

  /// Says that a member is left out on purpose: it is not trained, saved, moved or switched to
  /// eval.
  template <class Member>
    requires detail::Listable<std::remove_reference_t<Member>>
  void skip(Member&& member) {
    if (!watch_) Visitor(*tree_, skipped, this).add("", member);
  }

  /// Shows rt::compile plain values that the module keeps on the heap, as in a vector, so that it
  /// notices when they change. Nothing else looks at them.
  template <class Values>
  void settings(const Values& values) {
    static_assert(std::is_trivially_copyable_v<std::remove_reference_t<decltype(*values.data())>>);
    if (watch_) watch_->bytes(values.data(), values.size() * sizeof(*values.data()));
  }

  /// Says that the module holds a function that captures, which rt::compile takes only on trust.
  void captures();

  /// For rt::compile: shows the state of a module that is known to be an M. It allocates nothing.
  template <class M>
  static void watch_module(detail::Watch& watch, const M& module) {
    Visitor(watch, {}, nullptr, watch.trusts_captures).watch(const_cast<M&>(module));
  }

 private:
  friend class detail::ModuleTree;
  friend class Module;

  /// Stands for the node of whatever is visited below a skip.
  static constexpr int64_t skipped = -1;

  Visitor(detail::ModuleTree& tree, int64_t node, const Visitor* parent)
      : tree_(&tree), node_(node), parent_(parent) {}

  /// `seen` are the bytes that `watch` has already. If `is_trusted`, a module whose bytes are not
  /// known is no reason to run eagerly.
  Visitor(detail::Watch& watch, detail::Extent seen, const Visitor* parent, bool is_trusted)
      : node_(parent ? parent->node_ + 1 : 0),
        parent_(parent),
        watch_(&watch),
        seen_(seen),
        is_trusted_(is_trusted) {}

  template <class Member>
  void watch(Member& member) {
    if constexpr (std::is_base_of_v<Module, Member>) {
      const bool is_whole = typeid(member) == typeid(Member);
      watch_child(member, is_whole ? detail::Extent{&member, sizeof(Member)} : detail::Extent());
    } else if constexpr (std::is_same_v<Member, Tensor>) {
      watch_->tensor(member);
    } else if constexpr (detail::Nullable<Member> && !std::is_array_v<Member>) {
      watch_->word(member ? 1 : 0);
      if (member) watch(*member);
    } else {
      for (auto& item : member) {
        watch_->word(1);
        watch(item);
      }
      watch_->word(0);
    }
  }

  template <class Member>
  void add(const std::string& name, Member& member) {
    static_assert(detail::Listable<Member>, "list modules and tensors that are not const");
    if constexpr (std::is_base_of_v<Module, Member>) {
      add_module(name, member, {&member, sizeof(Member)});
    } else if constexpr (std::is_same_v<Member, Tensor>) {
      add_parameter(name, member);
    } else if constexpr (detail::Nullable<Member> && !std::is_array_v<Member>) {
      if (!member) return;
      if (detail::Cloning* cloning = cloning_in_progress())
        cloning->redirect(member, node_ != skipped);
      add(name, *member);
    } else {
      int64_t position = 0;
      for (auto& item : member) add(name + '.' + std::to_string(position++), item);
    }
  }

  std::string claim(std::string_view name);
  std::string path_of(const std::string& name) const;
  void add_module(const std::string& name, Module& child, detail::Extent extent);
  void watch_child(Module& child, detail::Extent extent);
  void add_parameter(const std::string& name, Tensor& parameter);
  detail::Cloning* cloning_in_progress() const;

  detail::ModuleTree* tree_ = nullptr;
  int64_t node_;  ///< in the tree, or else how deep the module lies
  const Visitor* parent_;
  std::vector<std::string> names_;

  detail::Watch* watch_ = nullptr;  ///< if there is no tree
  detail::Extent seen_;
  size_t seen_at_ = 0;  ///< the first of their words
  bool is_trusted_ = false;
};

}  // namespace nn
}  // namespace retape
