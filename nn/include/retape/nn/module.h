#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/tensor.h"
#include "retape/io/state_dict.h"

namespace retape {

namespace detail {
struct ModuleTree;
}

namespace nn {

class Module;

/// What a module lists its members to. Names are distinct within a module and hold no dot.
/// An undefined tensor, such as an absent bias, is left out.
class RETAPE_API Visitor {
 public:
  Visitor(const Visitor&) = delete;
  Visitor& operator=(const Visitor&) = delete;
  ~Visitor() = default;

  void operator()(std::string_view name, Module& child);
  void operator()(std::string_view name, Tensor& parameter);

  /// State that is moved and copied with the parameters, but not trained.
  void buffer(std::string_view name, Tensor& buffer);

 private:
  friend struct detail::ModuleTree;

  Visitor(detail::ModuleTree& tree, Module& module, std::string path, const Visitor* parent);
  std::string path_of(std::string_view name);

  detail::ModuleTree& tree_;
  Module& module_;
  std::string path_;
  const Visitor* parent_;
  std::vector<std::string> names_;
};

/// The base of layers and models: a plain struct that lists its members and has a `forward`.
///
///     struct Net : rt::nn::Module {
///       rt::nn::Linear head{784, 10};
///       void members(rt::nn::Visitor& v) override { v("head", head); }
///       rt::Tensor forward(const rt::Tensor& x) { return head(x.flatten(1)); }
///     };
class RETAPE_API Module {
 public:
  // A copy would silently tie its weights to the original's; copy_from copies their values.
  Module() = default;
  Module(const Module&) = delete;
  Module(Module&&) = default;
  Module& operator=(const Module&) = delete;
  Module& operator=(Module&&) = default;
  virtual ~Module();

  /// Lists every child module, parameter and buffer, and does nothing else.
  virtual void members(Visitor& visitor) = 0;

  /// Its own and its descendants', in the order they are listed. A tied tensor comes once.
  std::vector<Tensor> parameters() const;
  std::vector<NamedTensor> named_parameters() const;
  std::vector<Tensor> buffers() const;
  std::vector<NamedTensor> named_buffers() const;

  /// Swaps the data inside each parameter, gradient and buffer, so optimisers keep their hold.
  /// Integer and bool tensors keep their dtype.
  void to(Device device);
  void to(DType dtype);
  void to(Device device, DType dtype);

  /// Copies the values of a module whose parameters and buffers have the same names and shapes.
  void copy_from(const Module& source);

  /// Drops each parameter's gradient.
  void zero_grad();

  /// Sets the mode of this module and its descendants. A new module is training.
  void train(bool mode = true);
  void eval() { train(false); }
  bool is_training() const { return training_; }

 private:
  bool training_ = true;
};

}  // namespace nn
}  // namespace retape
