#pragma once

#include <type_traits>
#include <typeinfo>
#include <utility>

#include "retape/nn/clone.h"
#include "retape/nn/detail/first_call.h"
#include "retape/nn/module.h"

namespace retape::nn {

/// The base of your own modules, which names the struct that derives from it.
///
///     struct Net : rt::nn::Model<Net> {
///       rt::nn::Linear head{784, 10};
///       void members(rt::nn::Visitor& v) override { v("head", head); }
///       rt::Tensor forward(const rt::Tensor& x) { return head(x.flatten(1)); }
///     };
///
/// It is called as `net(x)` and has `clone()`. Using it throws ValueError if it holds a layer or a
/// parameter that `members` neither lists nor skips. To extend another model or a layer, name that
/// as `Base`, and pass its constructor's arguments to `Model(...)`.
template <class Net, class Base = detail::ClonableModule>
class Model : public Base,  // NOLINT(bugprone-crtp-constructor-accessibility): extent checks Net
              public detail::WithClone<Net> {
 public:
  using Base::Base;
  using detail::WithClone<Net>::clone;

  // NOLINTBEGIN(bugprone-crtp-constructor-accessibility): extent checks Net
  Model() = default;
  /// Extends a module that has been made already.
  Model(std::in_place_t /*tag*/, Base&& base) : Base(std::move(base)) {}
  // NOLINTEND(bugprone-crtp-constructor-accessibility)

  /// Calls `forward`. The first call, and the first that is recorded, check what it uses.
  template <class... Args, class Self = Net>
  auto operator()(Args&&... arguments)
      -> decltype(std::declval<Self&>().forward(std::forward<Args>(arguments)...)) {
    return run(static_cast<Self&>(*this), std::forward<Args>(arguments)...);
  }
  template <class... Args, class Self = const Net>
  auto operator()(Args&&... arguments) const
      -> decltype(std::declval<Self&>().forward(std::forward<Args>(arguments)...)) {
    return run(static_cast<Self&>(*this), std::forward<Args>(arguments)...);
  }

 private:
  detail::Extent extent() const override {
    const auto* net = dynamic_cast<const Net*>(this);
    RETAPE_CHECK(net, ValueError,
                 "Model: a struct Net must derive from Model<Net>, but {} names another type",
                 detail::type_name(*this));
    return {net, sizeof(Net)};
  }

  bool is_own_model() const override { return typeid(*this) == typeid(Net); }

  template <class Self, class... Args>
  static decltype(auto) run(Self& net, Args&&... arguments) {
    if (!detail::FirstCall::is_due(net)) return net.forward(std::forward<Args>(arguments)...);
    detail::check_callable(net);
    detail::FirstCall call(net);
    (call.exempt(arguments), ...);
    if constexpr (std::is_void_v<decltype(net.forward(std::forward<Args>(arguments)...))>) {
      net.forward(std::forward<Args>(arguments)...);
      call.finish();
    } else {
      decltype(auto) result = net.forward(std::forward<Args>(arguments)...);
      call.finish();
      return result;
    }
  }
};

}  // namespace retape::nn
