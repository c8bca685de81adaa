#pragma once

#include <utility>

#include "retape/core/callback.h"

namespace retape::detail {

/// Owns an object of any class derived from Base. Copies share it.
template <class Base>
class Held {
 public:
  template <class Derived>
    requires std::is_base_of_v<Base, Derived>
  Held(Derived object) {
    struct Box final : Shared {
      explicit Box(Derived&& moved) : value(std::move(moved)) {}
      Derived value;
    };
    auto* box = new Box(std::move(object));
    box_ = Ref<Shared>::adopt(box);
    object_ = &box->value;
  }

  Base& operator*() const { return *object_; }
  Base* operator->() const { return object_; }

 private:
  Ref<Shared> box_;
  Base* object_ = nullptr;
};

}  // namespace retape::detail
