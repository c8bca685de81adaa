#pragma once

#include "grid.h"

namespace retape::gpu {

template <int = 0>
struct Check {
  using Arguments = CheckArguments;

  static void run(const Arguments& a) {
    for_each_index(a.count, [&](Int64 i) {
      if (a.holds[i] == 0) report(a.fault, a.details, i);
    });
  }
};

}  // namespace retape::gpu
