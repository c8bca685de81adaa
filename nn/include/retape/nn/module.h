#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/function_ref.h"
#include "retape/core/tensor.h"
#include "retape/io/state_dict.h"

namespace retape {

namespace detail {
class ModuleTree;
}

namespace nn {

class Module;

struct BufferOptions {
  bool persistent = true;  ///< whether it is part of the state dict
};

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
  void buffer(std::string_view name, Tensor& buffer, const BufferOptions& options = {});

 private:
  friend class detail::ModuleTree;

  Visitor(detail::ModuleTree& tree, int64_t node, const Visitor* parent)
      : tree_(tree), node_(node), parent_(parent) {}
  std::string path_of(std::string_view name);

  detail::ModuleTree& tree_;
  int64_t node_;
  const Visitor* parent_;
  std::vector<std::string> names_;
};

struct NamedModule {
  std::string name;
  Module* module;
};

struct LoadOptions {
  bool strict = true;  ///< whether missing and unexpected keys are errors
};

struct IncompatibleKeys {
  std::vector<std::string> missing_keys;     ///< the module has them and the state does not
  std::vector<std::string> unexpected_keys;  ///< the state has them and the module does not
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

  /// The settings that the printed summary shows after the type's name.
  virtual std::string extra_repr() const;

  /// Its own, then each child's, in the order they are listed. A tied tensor comes once.
  std::vector<Tensor> parameters() const;
  std::vector<NamedTensor> named_parameters() const;
  std::vector<Tensor> buffers() const;
  std::vector<NamedTensor> named_buffers() const;

  /// The number of elements in all parameters.
  int64_t parameter_count() const;

  /// The modules that it lists. One that is listed twice comes once.
  std::vector<Module*> children() const;
  std::vector<NamedModule> named_children() const;
  /// Itself, named "", and then its descendants.
  std::vector<Module*> modules() const;
  std::vector<NamedModule> named_modules() const;

  /// Calls `function` on each module of type M, children before their parent and itself last.
  ///
  ///     net.apply<rt::nn::Linear>([](rt::nn::Linear& layer) { rt::nn::init::zeros_(layer.bias);
  ///     });
  template <class M = Module>
  void apply(std::type_identity_t<FunctionRef<void(M&)>> function) {
    apply_to_all([&](Module& module) {
      if (auto* typed = dynamic_cast<M*>(&module)) function(*typed);
    });
  }

  /// The parameters and persistent buffers, detached but not copied. A tied tensor comes under each
  /// of its names.
  StateDict state_dict() const;

  /// Copies values in, converting them to each tensor's dtype and device. Its error lists every key
  /// that does not fit, and leaves the module as it was.
  IncompatibleKeys load_state_dict(const StateDict& state, const LoadOptions& options = {});

  /// Copies the values of a module whose parameters and buffers have the same names and shapes.
  void copy_from(const Module& source);

  /// Swaps the data inside each parameter, gradient and buffer, so optimisers keep their hold.
  /// Integer and bool tensors keep their dtype, and only 4-d tensors take a memory format.
  void to(Device device);
  void to(DType dtype);
  void to(Device device, DType dtype);
  void to(MemoryFormat format);

  /// With false, freezes every parameter: it gets no more gradients.
  void requires_grad_(bool requires_grad = true);

  /// Drops each parameter's gradient.
  void zero_grad();

  /// Sets the mode of this module and its descendants. A new module is training.
  void train(bool mode = true);
  void eval() { train(false); }
  bool is_training() const { return training_; }

 private:
  void apply_to_all(FunctionRef<void(Module&)> function);

  bool training_ = true;
};

/// The tree of modules as PyTorch prints it, and a last line with the number of parameters.
RETAPE_API std::string to_string(const Module& module);

template <class Traits>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                             const Module& module) {
  return out << to_string(module);
}

}  // namespace nn
}  // namespace retape

template <class M>
struct fmt::formatter<M, char,
                      std::enable_if_t<std::is_convertible_v<const M*, const retape::nn::Module*>>>
    : retape::detail::ToStringFormatter {};
