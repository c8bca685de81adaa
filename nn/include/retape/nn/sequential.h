#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include "retape/core/ref.h"
#include "retape/nn/module.h"

namespace retape {
namespace detail {

/// A layer with its type erased. It is counted because <memory> is slow to compile.
class RETAPE_API AnyLayer : public RefCounted {
 public:
  virtual ~AnyLayer();
  void destroy() noexcept { delete this; }

  virtual nn::Module& module() = 0;
  virtual Tensor forward(const Tensor& input) = 0;
};

template <class M>
class LayerOf final : public AnyLayer {
 public:
  explicit LayerOf(M module) : module_(std::move(module)) {}

  nn::Module& module() override { return module_; }
  Tensor forward(const Tensor& input) override { return module_.forward(input); }

 private:
  M module_;
};

template <class F>
class FunctionModule final : public nn::Module {
 public:
  explicit FunctionModule(F function) : function_(std::move(function)) {}

  void members(nn::Visitor& /*visitor*/) override {}
  Tensor forward(const Tensor& input) { return function_(input); }

 private:
  F function_;
};

template <class T>
concept Stage =
    std::is_base_of_v<nn::Module, T> || std::is_invocable_r_v<Tensor, T&, const Tensor&>;

}  // namespace detail

namespace nn {

/// Runs modules and plain functions one after another. Each is named by its position.
///
///     rt::nn::Sequential mlp(rt::nn::Linear(784, 128), rt::relu, rt::nn::Linear(128, 10));
class RETAPE_API Sequential : public Module {
 public:
  Sequential() = default;

  template <detail::Stage... Layers>
  explicit Sequential(Layers... layers) {
    (append(std::move(layers)), ...);
  }

  /// Takes over a module, which a named one must be moved to, or keeps a function.
  template <detail::Stage Layer>
  void append(Layer layer) {
    if constexpr (std::is_base_of_v<Module, Layer>) {
      layers_.push_back(Owner::adopt(new detail::LayerOf<Layer>(std::move(layer))));
    } else {
      append(detail::FunctionModule<Layer>(std::move(layer)));
    }
  }

  int64_t size() const { return static_cast<int64_t>(layers_.size()); }

  /// A negative position counts from the end.
  Module& operator[](int64_t position) const;

  /// A layer as its own type: `mlp.at<rt::nn::Linear>(-1).weight`.
  template <class M>
  M& at(int64_t position) const {
    auto* layer = dynamic_cast<M*>(&(*this)[position]);
    RETAPE_CHECK(layer, ValueError, "Sequential::at: layer {} is of another type", position);
    return *layer;
  }

  void members(Visitor& visitor) override;
  Tensor forward(const Tensor& input) const;
  Tensor operator()(const Tensor& input) const { return forward(input); }

 private:
  using Owner = detail::Ref<detail::AnyLayer>;

  std::vector<Owner> layers_;
};

}  // namespace nn
}  // namespace retape
