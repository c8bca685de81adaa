#pragma once

#include "chain_arguments.h"
#include "functions.h"
#include "stretch.h"

namespace retape::gpu {

/// The base of a chain's kernel, whose `compute` the host writes: the loads, then an `apply` for
/// each instruction, and the stores.
template <class Derived, int Operands, int Lanes>
struct Chain {
  using Arguments = ChainArguments;
  using At = Stretch<decltype(Arguments::walk), Operands, Lanes>;

  /// A number from the host, in every lane.
  struct Number {
    const Constant& operator[](int /*lane*/) const { return constant; }

    const Constant& constant;
  };

  /// Converts its inputs and its result as the kernels of map.h do.
  template <int FunctionIndex, int PartIndex, int ComputedIn, int Result, class... Inputs>
  static Packet<Element<Result>, Lanes> apply(const Inputs&... inputs) {
    using Part = pointwise::Part<Function<FunctionIndex>, PartIndex>;
    using T = Computed<ComputedIn>;
    return Packet<Element<Result>, Lanes>::of([&](int lane) {
      return convert<Element<Result>>(Part::apply(Value<T>(convert<T>(inputs[lane]))...).raw);
    });
  }

  static void run(const Arguments& a) {
    if (At::first() < a.walk.count) Derived::compute(a, At(a.walk));
  }
};

}  // namespace retape::gpu
