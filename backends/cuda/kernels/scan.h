#pragma once

#include "complex.h"
#include "grid.h"

namespace retape::gpu {

// Each element is a step y -> factor * y + term. Steps compose into steps, so a team can scan a
// tile of them in a few rounds. A long line is cut into pieces, whose totals a first launch finds.
template <int DType, int HasFactors, int HasTerms>
struct Scan {
  using Arguments = ScanArguments;
  using T = Element<DType>;
  using Wide = typename Nth<is_float<T> ? 0 : 1, double, Computed<DType>>::Type;

  struct Step {
    Wide factor;
    Wide term;
  };

  static Step then(Step first, Step second) {
    using V = Value<Wide>;
    Step both = {};
    if constexpr (HasFactors != 0) both.factor = (V(second.factor) * V(first.factor)).raw;
    if constexpr (HasTerms != 0) {
      const V carried = HasFactors != 0 ? V(second.factor) * V(first.term) : V(first.term);
      both.term = (carried + V(second.term)).raw;
    }
    return both;
  }

  static Step read(const Arguments& a, Int64 at) {
    Step step = {};
    if (HasFactors != 0) step.factor = convert<Wide>(static_cast<const T*>(a.factors)[at]);
    if (HasTerms != 0) step.term = convert<Wide>(static_cast<const T*>(a.terms)[at]);
    return step;
  }

  /// Composes each member's step with those before it, and gives all of them that of member `last`.
  static Step scan_tile(const Team& team, Step& own, Int64 last) {
    if (team.size == 1) return own;
    __shared__ Step steps[max_threads];
    steps[team.slot] = own;
    __syncthreads();
    for (int back = 1; back < team.size; back *= 2) {
      if (team.member >= back) own = then(steps[team.slot - back * team.spacing], own);
      __syncthreads();
      steps[team.slot] = own;
      __syncthreads();
    }
    const Step whole = steps[team.slot + (last - team.member) * team.spacing];
    __syncthreads();
    return whole;
  }

  static void run(const Arguments& a) {
    const Team team(a.columns > 1);
    const Int64 begin = blockIdx.y * a.piece;
    const Int64 end = smaller(begin + a.piece, a.length);
    auto* totals = static_cast<Step*>(a.totals);
    team.for_each_item(a.lines, [&](Int64 line, bool exists) {
      Step carry = {};
      bool carries = false;
      const auto after_carry = [&](Step step) { return carries ? then(carry, step) : step; };
      for (Int64 piece = 0; exists && !a.only_totals && piece < blockIdx.y; ++piece) {
        carry = after_carry(totals[piece * a.lines + line]);
        carries = true;
      }
      const Int64 start = line / a.columns * a.length * a.columns + line % a.columns;
      for (Int64 tile = begin; tile < end; tile += team.size) {
        const Int64 i = tile + team.member;
        const Int64 at = start + (a.reverse ? a.length - 1 - i : i) * a.columns;
        Step own = exists && i < end ? read(a, at) : Step{};
        const Step whole = scan_tile(team, own, smaller(team.size, end - tile) - 1);
        if (exists && i < end && !a.only_totals) {
          own = after_carry(own);
          static_cast<T*>(a.result)[at] = convert<T>(HasTerms != 0 ? own.term : own.factor);
        }
        carry = after_carry(whole);
        carries = true;
      }
      if (exists && a.only_totals && team.member == 0) totals[blockIdx.y * a.lines + line] = carry;
    });
  }
};

}  // namespace retape::gpu
