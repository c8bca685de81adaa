#pragma once

#include "look_back.h"
#include "packet.h"
#include "unbounded.h"

namespace retape::gpu {

// Each element is a step y -> factor * y + term, and steps compose into steps.
//
// Floats are composed as doubles, as on the CPU. The factors are unbounded too, since the product
// of a stretch that follows a zero may overflow where no result does.
template <int DType, int HasFactors, int HasTerms>
struct AffineSteps {
  static constexpr bool has_factors = HasFactors != 0;
  static constexpr bool has_terms = HasTerms != 0;
  using T = Element<DType>;
  using Wide = typename Nth<is_float<T> ? 0 : 1, double, Computed<DType>>::Type;

  using Factor = Unbounded<Wide>;
  struct Both {
    Factor factor;
    Wide term;
  };
  using Step = typename Nth<HasFactors + 2 * HasTerms - 1, Factor, Wide, Both>::Type;

  static Step step_of(T factor, T term, Int64 /*position*/) {
    if constexpr (HasFactors == 0) {
      return convert<Wide>(term);
    } else if constexpr (HasTerms == 0) {
      return Factor::of(convert<Wide>(factor));
    } else {
      return {Factor::of(convert<Wide>(factor)), convert<Wide>(term)};
    }
  }

  static Step then(Step first, Step second) {
    using V = Value<Wide>;
    if constexpr (HasFactors == 0) {
      return (V(first) + V(second)).raw;
    } else if constexpr (HasTerms == 0) {
      return second * first;
    } else {
      const V carried = (second.factor * Factor::of(first.term)).value();
      return {second.factor * first.factor, (carried + V(second.term)).raw};
    }
  }

  static T result_of(Step step) {
    if constexpr (HasFactors == 0) {
      return convert<T>(step);
    } else if constexpr (HasTerms == 0) {
      return convert<T>(step.value());
    } else {
      return convert<T>(step.term);
    }
  }
};

// A step is the leader of a stretch. The elements have the size of the positions that it gives.
template <int DType, int Largest>
struct LeaderSteps {
  static constexpr bool has_factors = false;
  static constexpr bool has_terms = true;
  using T = Element<DType>;

  struct Step {
    T value;
    Int64 position;
  };

  static Step step_of(T /*factor*/, T term, Int64 position) { return {term, position}; }

  static Step then(Step first, Step second) {
    const bool leads = Largest != 0 ? second.value >= first.value : second.value <= first.value;
    return leads || isnan(Value<T>(second.value)).raw ? second : first;
  }

  static T result_of(Step step) { return from_bits<T>(step.position); }
};

// A member composes its own few steps in order, and a team those of a tile. Either one team takes
// all the tiles of a line, or each has its own block, which looks back. Both ways read the elements
// once.
template <class Steps>
struct ScanOf : Steps {
  using Arguments = ScanArguments;
  using Steps::result_of;
  using Steps::step_of;
  using Steps::then;
  using Step = typename Steps::Step;
  using T = typename Steps::T;
  static constexpr int items = scan_items(sizeof(T));
  using Items = Packet<T, items>;

  /// Where a member's elements are.
  struct Stretch {
    static Items reversed(const Items& x) {
      return Items::of([&](int i) { return x[items - 1 - i]; });
    }

    Items load(const void* tensor) const {
      const T* at = static_cast<const T*>(tensor) + offset;
      if (stride == 1) return Items::load(at, count);
      if (stride == -1 && count == items) return reversed(Items::load(at + 1 - items, items));
      return Items::of([&](int i) { return i < count ? at[i * stride] : T{}; });
    }

    void store(void* tensor, const Items& x) const {
      T* at = static_cast<T*>(tensor) + offset;
      if (stride == 1) return x.store(at, count);
      if (stride == -1 && count == items) return reversed(x).store(at + 1 - items, items);
#pragma unroll
      for (int i = 0; i < items; ++i) {
        if (i < count) at[i * stride] = x[i];
      }
    }

    Int64 offset;
    Int64 stride;
    int count;
  };

  static void run(const Arguments& a) {
    const Team team(a.columns.value > 1);
    const auto compose = [](Step first, Step second) { return then(first, second); };
    const auto [group, first_tile] =
        a.chain ? divide(take_ticket(a.chain), a.tiles) : Division<Int64>{blockIdx.x, 0};
    const Int64 line = group * team.in_block + team.number;
    const auto [plane, column] = divide(line, a.columns);
    Step carry = {};
    for (Int64 tile = first_tile; tile < (a.chain ? first_tile + 1 : a.tiles.value); ++tile) {
      const Int64 first = (tile * team.size + team.member) * items;
      const Stretch stretch{
          (plane * a.length + (a.reverse ? a.length - 1 - first : first)) * a.columns.value +
              column,
          a.reverse ? -a.columns.value : a.columns.value,
          line < a.lines ? lanes_in<items>(a.length - first) : 0};
      const Items factors = Steps::has_factors ? stretch.load(a.factors) : Items{};
      const Items terms = Steps::has_terms ? stretch.load(a.terms) : Items{};
      Step own[items];
#pragma unroll
      for (int i = 0; i < items; ++i) {
        own[i] = step_of(factors[i], terms[i], first + i);
        if (i > 0) own[i] = then(own[i - 1], own[i]);
      }

      const auto scanned = team.scan(own[items - 1], compose);
      if (a.chain) {
        const LookBack<Step> earlier{a.chain, a.tiles.value, a.lines, line};
        carry = earlier.before(team, tile, scanned.total, compose);
      }
      // No step is neutral for an infinite factor, so nothing is put before the first one.
      const Step before = tile == 0          ? scanned.before
                          : team.member == 0 ? carry
                                             : then(carry, scanned.before);
      stretch.store(a.result, Items::of([&](int i) {
                      return result_of(first == 0 ? own[i] : then(before, own[i]));
                    }));
      carry = tile == 0 ? scanned.total : then(carry, scanned.total);
    }
  }
};

template <int DType, int HasFactors, int HasTerms>
struct Scan : ScanOf<AffineSteps<DType, HasFactors, HasTerms>> {};

template <int DType, int Largest>
struct RunningArgmax : ScanOf<LeaderSteps<DType, Largest>> {};

}  // namespace retape::gpu
