#pragma once

#include <atomic>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <type_traits>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/function_ref.h"
#include "retape/core/tensor.h"
#include "retape/core/watch.h"
#include "retape/io/state_dict.h"
#include "retape/nn/visitor.h"

namespace retape {

namespace detail {
class ClonableModule;
class FirstCall;
class ModuleTree;

RETAPE_API void check_members(const nn::Module& module, Extent extent);

/// An operator() sees only its own class's forward. This throws ValueError for a module whose type
/// derives from such a class and has no operator() of its own.
RETAPE_API void check_callable(const nn::Module& module);

/// Without scopes and template arguments, except that the built-in Conv<2> is Conv2d.
RETAPE_API std::string type_name(const nn::Module& module);

}  // namespace detail

namespace nn {

class Sequential;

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

/// The base of layers and models. Derive your own from Model, which adds calling, cloning and a
/// check of `members`.
class RETAPE_API Module : public detail::Watchable {
 public:
  Module() noexcept;
  // A copy would silently tie its weights to the original's.
  Module(const Module&) = delete;
  Module(Module&& other) noexcept;
  Module& operator=(const Module&) = delete;
  Module& operator=(Module&& other) noexcept;
  virtual ~Module();

  /// Runs an item of a Sequential, whose type is not known there. Any other module throws
  /// ValueError, unless its own type is callable.
  Tensor operator()(const Tensor& input) const;

  /// Lists or skips every child module, parameter and buffer, and does nothing else.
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
  ///     net.apply<rt::nn::Linear>([](rt::nn::Linear& fc) { rt::nn::init::zeros_(fc.bias); });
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
  /// A dtype sets the precision: real stays real, complex stays complex, and integers stay as they
  /// are. Only a complex dtype for a wholly real module makes it complex. Only 4-d tensors take a
  /// memory format.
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
  bool is_training() const;

  /// For rt::compile: the bytes, modes and tensors of the module and its descendants.
  void show_state(detail::Watch& watch) const final;

 private:
  friend class detail::ClonableModule;
  friend class detail::FirstCall;
  friend class detail::ModuleTree;
  friend class Sequential;
  friend class Visitor;
  friend void detail::check_callable(const Module& module);

  /// How far calls have been checked for members that are not listed.
  enum class Checked : uint8_t { never, unrecorded, recorded };

  /// The memory of the whole object, if it knows that.
  virtual detail::Extent extent() const;
  /// Whether its whole type is the Net of a Model<Net>.
  virtual bool is_own_model() const;
  void apply_to_all(FunctionRef<void(Module&)> function);

  Tensor (*as_item_)(const Module&, const Tensor&) = nullptr;
  bool training_ = true;
  bool is_clone_ = false;
  mutable std::atomic<Checked> checked_ = Checked::never;
  std::atomic<bool> has_parent_ = false;
};

/// Throws ValueError if `module` holds a layer that its members() does not mention. A Model does
/// this itself; a plain Module is checked wherever retape is told its type.
template <class M>
  requires std::is_base_of_v<Module, M>
void check_members(const M& module) {
  detail::check_members(module, {&module, sizeof(M)});
}

/// The tree of modules as PyTorch prints it, and a last line with the number of parameters.
RETAPE_API std::string to_string(const Module& module);

template <class Traits, class M>
  requires std::is_base_of_v<Module, M>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                             const M& module) {
  nn::check_members(module);
  return out << to_string(module);
}

}  // namespace nn
}  // namespace retape

template <class M>
struct fmt::formatter<M, char,
                      std::enable_if_t<std::is_convertible_v<const M*, const retape::nn::Module*>>>
    : retape::detail::ToStringFormatter {
  template <class Context>
  auto format(const M& module, Context& context) const {
    retape::nn::check_members(module);
    return ToStringFormatter::format(module, context);
  }
};
