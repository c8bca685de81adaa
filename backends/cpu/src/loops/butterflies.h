#pragma once

#include "loops/fourier.h"
#include "loops/simd/vec.h"

// The stages of forward Fourier transforms, in place. Each lane holds a transform of its own, so no
// number changes its lane and every length runs on whole vectors.

namespace retape::cpu_backend::RETAPE_ISA {

template <class V>
struct FourierPoint {
  V re;
  V im;

  friend FourierPoint operator+(FourierPoint a, FourierPoint b) {
    return {a.re + b.re, a.im + b.im};
  }
  friend FourierPoint operator-(FourierPoint a, FourierPoint b) {
    return {a.re - b.re, a.im - b.im};
  }
  FourierPoint times_minus_i() const { return {im, -re}; }
  FourierPoint times(const typename V::Element* factor) const {
    return {re * factor[0] - im * factor[1], re * factor[1] + im * factor[0]};
  }
};

/// Calls `put(k, term k)` for the transform of the points `x[0]`, `x[step]` and so on, after it has
/// read them all.
template <int Radix, class V, class Put>
[[gnu::always_inline]] inline void even_butterfly(const FourierPoint<V>* x, int64_t step,
                                                  const Put& put) {
  using P = FourierPoint<V>;
  const auto of_four = [&](int first, P a, P b, P c, P d) {
    const P even_sum = a + c;
    const P even_difference = a - c;
    const P odd_sum = b + d;
    const P odd_difference = (b - d).times_minus_i();
    put(first, even_sum + odd_sum);
    put(first + Radix / 2, even_sum - odd_sum);
    put(first + Radix / 4, even_difference + odd_difference);
    put(first + 3 * Radix / 4, even_difference - odd_difference);
  };
  if constexpr (Radix == 4) {
    of_four(0, x[0], x[step], x[2 * step], x[3 * step]);
  } else {
    P sums[Radix / 2];
    P rest[Radix / 2];
#pragma GCC unroll 4
    for (int i = 0; i < Radix / 2; ++i) {
      sums[i] = x[i * step] + x[(i + Radix / 2) * step];
      rest[i] = x[i * step] - x[(i + Radix / 2) * step];
    }
    if constexpr (Radix == 2) {
      put(0, sums[0]);
      put(1, rest[0]);
    } else {
      const V root_of_half = 0.70710678118654752440;
      const auto eighth_turn = [&](P z) -> P {
        return {(z.re + z.im) * root_of_half, (z.im - z.re) * root_of_half};
      };
      of_four(0, sums[0], sums[1], sums[2], sums[3]);
      of_four(1, rest[0], eighth_turn(rest[1]), rest[2].times_minus_i(),
              eighth_turn(rest[3]).times_minus_i());
    }
  }
}

/// Likewise for an odd radix, which is `any_radix` if `Radix` is 0. Opposite terms share their
/// products.
template <int Radix, class V, class Put>
[[gnu::always_inline]] inline void odd_butterfly(const FourierPoint<V>* x, int64_t step,
                                                 int any_radix, const typename V::Element* roots,
                                                 const Put& put) {
  using P = FourierPoint<V>;
  constexpr int most_pairs = (Radix > 0 ? Radix : largest_radix) / 2;
  const int radix = Radix > 0 ? Radix : any_radix;
  const auto for_each_pair = [&](const auto& body) {
    if constexpr (Radix > 0) {
#pragma GCC unroll 3
      for (int i = 1; i <= most_pairs; ++i) body(i);
    } else {
      for (int i = 1; i <= radix / 2; ++i) body(i);
    }
  };
  P sums[most_pairs];
  P differences[most_pairs];
  const P first = x[0];
  P total = first;
  for_each_pair([&](int i) {
    sums[i - 1] = x[i * step] + x[(radix - i) * step];
    differences[i - 1] = x[i * step] - x[(radix - i) * step];
    total = total + sums[i - 1];
  });
  put(0, total);
  for_each_pair([&](int k) {
    P even = first;
    P odd = {-0.0, -0.0};  // which the compiler need not add
    int power = 0;
    for_each_pair([&](int i) {
      power += power + k < radix ? k : k - radix;
      // A known radix keeps only half its roots in registers.
      const bool is_mirrored = Radix > 0 && power > radix / 2;
      const V cosine = roots[2 * (is_mirrored ? radix - power : power)];
      const V sine = is_mirrored ? -V(roots[2 * (radix - power) + 1]) : V(roots[2 * power + 1]);
      even = even + P{sums[i - 1].re * cosine, sums[i - 1].im * cosine};
      odd = odd + P{differences[i - 1].re * sine, differences[i - 1].im * sine};
    });
    put(k, even - odd.times_minus_i());
    put(radix - k, even + odd.times_minus_i());
  });
}

/// The last stage, whose span is 1, can do without its twiddles.
template <int Radix, bool HasTwiddles, class V>
[[gnu::noinline, gnu::flatten]] void run_stage(const FourierStage& stage, FourierPoint<V>* points,
                                               int64_t count) {
  using T = typename V::Element;
  const int64_t radix = Radix > 0 ? Radix : stage.radix;
  const int64_t span = HasTwiddles ? stage.span : 1;
  // The compiler knows that a copy does not change with the points.
  T own_roots[Radix + 1];
  if constexpr (Radix % 2 == 1) __builtin_memcpy(own_roots, stage.roots, sizeof(own_roots));
  const T* roots = Radix > 0 ? own_roots : reinterpret_cast<const T*>(stage.roots);
  const auto* first_twiddles = reinterpret_cast<const T*>(stage.twiddles);
  for (FourierPoint<V>* block = points; block < points + count; block += radix * span) {
    const T* twiddles = first_twiddles;
    for (FourierPoint<V>* x = block; x < block + span; ++x, twiddles += 2 * (radix - 1)) {
      const auto put = [&](int k, FourierPoint<V> term) {
        x[k * span] = HasTwiddles && k > 0 ? term.times(twiddles + 2 * (k - 1)) : term;
      };
      if constexpr (Radix > 0 && Radix % 2 == 0) {
        even_butterfly<Radix>(x, span, put);
      } else {
        odd_butterfly<Radix>(x, span, radix, roots, put);
      }
    }
  }
}

/// Chooses by a chain of branches, since indirect jumps would slow short transforms.
template <int Radix, int... Others, class V>
[[gnu::always_inline]] inline void run_stage_of(const FourierStage& stage, FourierPoint<V>* points,
                                                int64_t count) {
  if (stage.radix == Radix) {
    // Radix 2 is always last, and 7 seldom.
    if (stage.span == 1) return run_stage < Radix, Radix == 7 > (stage, points, count);
    run_stage<Radix, Radix != 2>(stage, points, count);
  } else if constexpr (sizeof...(Others) > 0) {
    run_stage_of<Others...>(stage, points, count);
  } else {
    run_stage<0, true>(stage, points, count);
  }
}

/// Runs the stages from this one on, over one of its blocks. A block that is too large for the L1
/// cache is finished one part at a time.
template <class V>
[[gnu::noinline]] void run_stages(const FourierStage* stage, FourierPoint<V>* points) {
  constexpr int64_t cached_points = 16384 / sizeof(FourierPoint<V>);
  const int64_t count = stage->radix * stage->span;
  for (;; ++stage) {
    run_stage_of<8, 4, 5, 3, 2, 7>(*stage, points, count);
    if (stage->span == 1) return;
    if (count > cached_points && stage->span >= cached_points / 8) break;
  }
  for (int64_t first = 0; first < count; first += stage->span) {
    run_stages(stage + 1, points + first);
  }
}

}  // namespace retape::cpu_backend::RETAPE_ISA
