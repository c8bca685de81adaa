#pragma once

#include <concepts>
#include <cstdint>
#include <string_view>

#include "retape/core/error.h"

namespace retape {

/// One size for each of N spatial dims, written `{3, 5}`, or `3` for all of them.
template <int N>
struct Sizes {
  constexpr Sizes() = default;
  template <std::integral... T>
    requires(sizeof...(T) == 1 || sizeof...(T) == N)
  constexpr Sizes(T... sizes) : given(true) {
    const int64_t list[] = {static_cast<int64_t>(sizes)...};
    for (int d = 0; d < N; ++d) values[d] = list[sizeof...(T) == 1 ? 0 : d];
  }

  constexpr int64_t operator[](int dim) const { return values[dim]; }

  int64_t values[N] = {};
  /// False for `{}`. Wrapped in std::optional instead, `{.stride = {2, 1}}` would not compile.
  bool given = false;
};

using Size1 = Sizes<1>;
using Size2 = Sizes<2>;
using Size3 = Sizes<3>;

/// A convolution's padding: sizes, "valid" for none, or "same" for a result of the input's size.
template <int N>
struct ConvPadding : Sizes<N> {
  using Sizes<N>::Sizes;
  constexpr ConvPadding() = default;
  constexpr ConvPadding(const Sizes<N>& sizes) : Sizes<N>(sizes) {}
  ConvPadding(const char* name) : Sizes<N>(0), same(std::string_view(name) == "same") {
    RETAPE_CHECK(same || std::string_view(name) == "valid", ValueError,
                 R"(padding: expected sizes, "valid" or "same", got "{}")", name);
  }

  bool same = false;
};

}  // namespace retape
