#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "retape/core/index.h"
#include "retape/core/ref.h"
#include "retape/nn/detail/layer.h"
#include "retape/nn/model.h"

namespace retape {
namespace detail {

/// A layer with its type erased. It is counted because <memory> is slow to compile.
class RETAPE_API AnyLayer : public RefCounted {
 public:
  virtual ~AnyLayer();
  void destroy() noexcept { delete this; }

  virtual nn::Module& module() = 0;
  virtual void list(nn::Visitor& visitor, const std::string& name) = 0;
  /// For nn::clone. Null if the layer's type cannot be cloned.
  virtual AnyLayer* copy() const = 0;
};

/// Can be called only with the Net of a Model<Net>, whatever that extends.
template <class Net, class Base>
void as_model(nn::Model<Net, Base>& model);

template <class M>
class LayerOf final : public AnyLayer {
 public:
  explicit LayerOf(M&& module) : module_(std::move(module)) {}
  explicit LayerOf(const M& module) : module_(module) {}

  nn::Module& module() override { return module_; }
  void list(nn::Visitor& visitor, const std::string& name) override { visitor(name, module_); }
  AnyLayer* copy() const override {
    // A type that only inherits `clone` may hold what it takes a compile error to find uncopyable.
    if constexpr (std::is_base_of_v<WithClone<M>, M> && std::is_copy_constructible_v<M>) {
      return new LayerOf(module_);
    } else {
      return nullptr;
    }
  }

  static Tensor run(const nn::Module& module, const Tensor& input) {
    M& layer = const_cast<M&>(static_cast<const M&>(module));
    if constexpr (requires { as_model<M>(layer); }) {
      return layer(input);
    } else {
      FirstCall::note_use(layer, false);
      return layer.forward(input);
    }
  }

 private:
  M module_;
};

template <class F>
class FunctionModule final : public ClonableModule, public WithClone<FunctionModule<F>> {
 public:
  explicit FunctionModule(F function) : function_(std::move(function)) {}

  void members(nn::Visitor& visitor) override {
    if (std::is_class_v<F> && !std::is_empty_v<F>) visitor.captures();
  }
  Tensor forward(const Tensor& input) { return function_(input); }

 private:
  F function_;
};

/// A module to take over, or a function to keep.
template <class T, class Plain = std::decay_t<T>>
concept Stage = (std::is_base_of_v<nn::Module, Plain> && std::is_same_v<T, Plain>) ||
                (!std::is_base_of_v<nn::Module, Plain> && !std::is_same_v<Plain, Tensor> &&
                 std::is_invocable_r_v<Tensor, Plain&, const Tensor&>);

}  // namespace detail

namespace nn {

/// Runs modules and plain functions one after another. Each is named by its position, and an error
/// inside one says which it was.
///
///     rt::nn::Sequential mlp{rt::nn::Linear(784, 128), rt::relu, rt::nn::Linear(128, 10)};
///     for (rt::nn::Module& layer : mlp.slice(0, -1)) x = layer(x);
class RETAPE_API Sequential : public detail::Layer, public detail::WithClone<Sequential> {
  struct Item {
    detail::Ref<detail::AnyLayer> layer;
    int64_t number;
  };

 public:
  /// Gives each item as a Module, which can be called.
  class Iterator {
   public:
    using value_type = Module;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    explicit Iterator(const Item* item) : item_(item) {}
    Module& operator*() const { return item_->layer->module(); }
    Module* operator->() const { return &**this; }
    Iterator& operator++() { return *this = Iterator(item_ + 1); }
    Iterator operator++(int) { return Iterator(item_++); }
    friend bool operator==(Iterator, Iterator) = default;

   private:
    const Item* item_ = nullptr;
  };

  Sequential() = default;
  Sequential(const Sequential& other);
  Sequential(Sequential&&) = default;
  Sequential& operator=(const Sequential&) = delete;
  Sequential& operator=(Sequential&&) = default;
  ~Sequential() override = default;

  /// Takes over modules, which named ones must be moved to, and keeps functions.
  template <detail::Stage... Layers>
  explicit Sequential(Layers&&... layers) {
    (append(std::forward<Layers>(layers)), ...);
  }

  /// Adds one more at the end.
  template <detail::Stage Next>
  void append(Next&& layer) {
    using Plain = std::decay_t<Next>;
    if constexpr (std::is_base_of_v<Module, Plain>) {
      add(new detail::LayerOf<Plain>(std::forward<Next>(layer)), detail::LayerOf<Plain>::run);
    } else {
      append(detail::FunctionModule<Plain>(std::forward<Next>(layer)));
      has_captures_ = has_captures_ || (std::is_class_v<Plain> && !std::is_empty_v<Plain>);
    }
  }

  int64_t size() const { return static_cast<int64_t>(items_.size()); }
  Iterator begin() const { return Iterator(items_.data()); }
  Iterator end() const { return Iterator(items_.data() + items_.size()); }

  /// An item, which can be called. A negative position counts from the end.
  Module& operator[](int64_t position) const;

  /// A layer as its own type: `mlp.at<rt::nn::Linear>(-1).weight`.
  template <class M>
  M& at(int64_t position) const {
    auto* layer = dynamic_cast<M*>(&(*this)[position]);
    RETAPE_CHECK(layer, ValueError, "Sequential::at: layer {} is of another type", position);
    return *layer;
  }

  /// Python's `mlp[start:end:step]`: a Sequential that shares these layers, under the same names.
  Sequential slice(std::optional<int64_t> start, std::optional<int64_t> end = {},
                   int64_t step = 1) const;
  Sequential operator[](const Slice& part) const { return slice(part.start, part.stop, part.step); }

  void members(Visitor& visitor) override;
  Tensor forward(const Tensor& input) const override;

 private:
  void add(detail::AnyLayer* layer, Tensor (*run)(const Module&, const Tensor&));
  Tensor run_all(const Tensor& input) const;

  std::vector<Item> items_;
  bool has_captures_ = false;
};

}  // namespace nn
}  // namespace retape
