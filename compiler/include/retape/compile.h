#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include "retape/autograd/list_function.h"
#include "retape/compiler/detail/typed_call.h"
#include "retape/compiler/options.h"
#include "retape/compiler/report.h"

namespace retape {

/// A callable that rt::compile takes although it captures. See trust_captures.
template <class F>
struct TrustedCaptures {
  F function;
};

/// Lets rt::compile take a callable that captures. The tensors, modules and optimisers that it uses
/// are still read at each call and watched, and so are its own bytes. Anything else that it reaches
/// by reference, such as a number, must stay the same.
template <class F>
TrustedCaptures<F> trust_captures(F function) {
  return {std::move(function)};
}

/// What rt::compile returns. Copies share the programs, and several threads may call one at once.
template <class F>
class Compiled {
 public:
  Compiled(F function, const CompileOptions& options, bool has_captures)
      : function_(std::move(function)), programs_(options, has_captures) {}

  /// Does what the function does. The arguments reach it as lvalues.
  template <class... Args>
  auto operator()(Args&&... arguments) const
    requires std::is_invocable_v<F&, Args&...>
  {
    return detail::call_compiled(programs_, function_, arguments...);
  }

  /// The programs, and how many calls were replayed or were not, and why.
  CompileReport report() const { return programs_.report(); }

 private:
  mutable F function_;
  detail::ProgramCache programs_;
};

/// Records the kernels that a function runs, and from then on replays them, fused, without running
/// the function's own code.
///
///     auto step = rt::compile([](Net& net, rt::optim::Adam& adam, const rt::Tensor& x) {
///       adam.zero_grad();
///       rt::Tensor loss = net(x).square().mean();
///       loss.backward();
///       adam.step();
///       return loss.detach();
///     });
///
/// The arguments are watched, and a change of shape, setting or mode records another program. A
/// call that cannot be replayed runs eagerly. Globals and static variables are not watched.
template <class F>
Compiled<F> compile(F function, const CompileOptions& options = {}) {
  static_assert(detail::is_stateless<F>,
                "rt::compile: the function captures something, and a replay would not notice when "
                "that changes; pass it as an argument, or wrap the function in rt::trust_captures");
  return {std::move(function), options, false};
}

/// Likewise for a function that captures.
template <class F>
Compiled<F> compile(TrustedCaptures<F> trusted, const CompileOptions& options = {}) {
  return {std::move(trusted.function), options, true};
}

}  // namespace retape
