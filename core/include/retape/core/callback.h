#pragma once

#include <type_traits>
#include <utility>

#include "retape/core/ref.h"

namespace retape {
namespace detail {

/// A reference-counted base class with a virtual destructor. It lets public headers own objects
/// without including <memory>.
class Shared : public RefCounted {
 public:
  Shared() = default;
  Shared(const Shared&) = delete;
  Shared& operator=(const Shared&) = delete;
  virtual ~Shared() = default;
  void destroy() noexcept { delete this; }
};

template <class T, class... Args>
Ref<T> make_ref(Args&&... args) {
  return Ref<T>::adopt(new T(std::forward<Args>(args)...));
}

}  // namespace detail

template <class Signature>
class Callback;

/// An owned callable, for functions that are kept. Copies share it. Unlike std::function it takes
/// move-only callables, and its header is quick to compile.
template <class Result, class... Args>
class Callback<Result(Args...)> {
 public:
  Callback() = default;

  template <class F>
    requires(!std::is_same_v<F, Callback> && std::is_invocable_r_v<Result, F&, Args...>)
  Callback(F callable) : body_(detail::Ref<Body>::adopt(new BodyOf<F>(std::move(callable)))) {}

  explicit operator bool() const { return static_cast<bool>(body_); }
  Result operator()(Args... args) const { return body_->call(std::forward<Args>(args)...); }

 private:
  struct Body : detail::Shared {
    virtual Result call(Args... args) = 0;
  };

  template <class F>
  struct BodyOf final : Body {
    explicit BodyOf(F function) : callable(std::move(function)) {}
    Result call(Args... args) override {
      return static_cast<Result>(callable(std::forward<Args>(args)...));
    }
    F callable;
  };

  detail::Ref<Body> body_;
};

}  // namespace retape
