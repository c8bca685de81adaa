#pragma once

#include <type_traits>

#include "retape/nn/detail/cloning.h"
#include "retape/nn/module.h"

namespace retape {
namespace nn {

/// A deep copy of a Model or a built-in layer, with the same settings and mode. Its parameters and
/// buffers have the same values in memory of their own, and no gradients. What is tied within the
/// module is tied within the clone. Throws ValueError rather than share something that is listed.
template <class M>
M clone(const M& module) {
  static_assert(std::is_copy_constructible_v<M>,
                "to be cloned, a module and those in it derive from rt::nn::Model, and one that "
                "has a unique_ptr needs a copy constructor");
  nn::check_members(module);
  detail::Cloning cloning(module);
  M copy(module);
  cloning.finish(copy);
  return copy;
}

}  // namespace nn

namespace detail {

/// The base of Model and the built-in layers. Outside nn::clone, a copy throws ValueError.
class RETAPE_API ClonableModule : public nn::Module {
 public:
  ClonableModule() = default;
  ClonableModule(const ClonableModule& other);
  ClonableModule(ClonableModule&&) = default;
  ClonableModule& operator=(const ClonableModule&) = delete;
  ClonableModule& operator=(ClonableModule&&) = default;
  ~ClonableModule() override = default;
};

/// While it lasts, this thread may copy one layer, and the copy shares the layer's tensors.
class RETAPE_API StandingIn {
 public:
  explicit StandingIn(const nn::Module& layer);
  StandingIn(const StandingIn&) = delete;
  StandingIn& operator=(const StandingIn&) = delete;
  ~StandingIn();
};

/// Tells the size of a layer that is known only as a Module.
class RETAPE_API WithSize {
 public:
  /// Zero if the whole object has another type than the one that `WithClone` names.
  virtual size_t whole_bytes() const = 0;

 protected:
  ~WithSize() = default;
};

/// Gives a module a `clone` method of its own type.
template <class Self>
class RETAPE_API WithClone : public WithSize {  // NOLINT(bugprone-crtp-constructor-accessibility)
 public:
  /// See nn::clone.
  Self clone() const { return nn::clone(static_cast<const Self&>(*this)); }

 private:
  size_t whole_bytes() const override { return typeid(*this) == typeid(Self) ? sizeof(Self) : 0; }
};

}  // namespace detail
}  // namespace retape
