#pragma once

#include <type_traits>

#include "retape/core/api.h"
#include "retape/core/callback.h"

namespace retape {
namespace nn {
class Module;
}

namespace detail {

/// One nn::clone on this thread. Only a copy constructor can carry a module's own settings, so
/// modules may be copied while this lasts, and `finish` then gives the copies tensors of their own.
class RETAPE_API Cloning {
 public:
  explicit Cloning(const nn::Module& original);
  Cloning(const Cloning&) = delete;
  Cloning& operator=(const Cloning&) = delete;
  ~Cloning();

  /// Throws ValueError, about a copy of `module`, if there is none.
  static Cloning& current(const nn::Module& module);

  void note_copy(const nn::Module& original, nn::Module& copy);
  void finish(nn::Module& copy);

  /// Turns a pointer that came along with a copy towards the copy of its module. The first owner of
  /// a shared module makes that copy, if it `may_copy`.
  template <class Pointer>
  void redirect(Pointer& pointer, [[maybe_unused]] bool may_copy) {
    using M = std::remove_reference_t<decltype(*pointer)>;
    if constexpr (std::is_base_of_v<nn::Module, M> && !std::is_const_v<Pointer>) {
      if constexpr (std::is_pointer_v<Pointer>) {
        if (!needs_redirection(static_cast<const void*>(&pointer), *pointer)) return;
        if (nn::Module* copy = copy_of(*pointer)) pointer = static_cast<M*>(copy);
      } else if constexpr (std::is_copy_constructible_v<M> && requires { pointer.use_count(); }) {
        if (!needs_redirection(static_cast<const void*>(&pointer), *pointer)) return;
        const Pointer original = pointer;
        if (const Pointer* owner = owner_of_copy<Pointer>(*original)) {
          pointer = *owner;
        } else if (may_copy && !copy_of(*original)) {
          pointer.reset(new M(*original));
          note_owner(*original, pointer);
        }
      }
    }
  }

  /// What holds the copy of a module that has several owners, if it is an Owner.
  template <class Owner>
  const Owner* owner_of_copy(const nn::Module& original) const {
    return static_cast<const Owner*>(find_owner(original, &type_key<Owner>));
  }
  template <class Owner>
  void note_owner(const nn::Module& original, const Owner& owner) {
    set_owner(original, &type_key<Owner>, &owner);
  }

 private:
  struct State;

  template <class T>
  static inline char type_key = 0;

  bool needs_redirection(const void* pointer, const nn::Module& target);
  nn::Module* copy_of(const nn::Module& original) const;
  const void* find_owner(const nn::Module& original, const void* type) const;
  void set_owner(const nn::Module& original, const void* type, const void* owner);

  Ref<Shared> state_;
  Cloning* outer_;
};

}  // namespace detail
}  // namespace retape
