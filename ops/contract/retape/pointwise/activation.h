#pragma once

#include "function.h"

namespace retape::pointwise {

struct Relu : Function<1, reals> {
  static constexpr const char* name = "relu";
  // Asked this way round, NaN fails the test and so passes through.
  static auto value(auto x) { return where(x < 0, 0, x); }
  static constexpr unsigned reads[] = {result};
  static auto d0(auto g, auto y) { return where(y <= 0, 0, g); }
};

using Activation = List<Relu>;

}  // namespace retape::pointwise
