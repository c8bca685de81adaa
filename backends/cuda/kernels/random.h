#pragma once

#include "grid.h"
#include "libm.h"
#include "retape/core/philox.h"
#include "retape/sampling/rejection.h"

namespace retape::gpu {

inline RandomPosition position_of(const RandomArguments& a, Int64 block) {
  const RandomPosition base = a.replayed ? *a.replayed : RandomPosition{a.start.seed, 0};
  return {base.seed, base.offset + a.start.offset + block};
}

inline kernels::PhiloxBlock block_at(const RandomArguments& a, Int64 i) {
  const RandomPosition at = position_of(a, i);
  return kernels::philox(at.seed, at.offset);
}

/// Each thread turns one Philox block into elements, as retape/kernels/random.h prescribes.
template <int DType, int Kind>
struct Random {
  using Arguments = RandomArguments;
  using T = Element<DType>;
  static constexpr int lanes = 16 / sizeof(T);

  static T draw(const Arguments& a, const kernels::PhiloxBlock& block, int lane) {
    if constexpr (same<T, float>) {
      return static_cast<float>(block.words[lane] >> 8) * 0x1p-24F;
    } else {
      const Uint64 bits = block.words[2 * lane] | (Uint64{block.words[2 * lane + 1]} << 32);
      if constexpr (same<T, double>) {
        return static_cast<double>(bits >> 11) * 0x1p-53;
      } else {
        return static_cast<Int64>(a.low + __umul64hi(bits, a.range));
      }
    }
  }

  static void run(const Arguments& a) {
    for_each_index((a.count + lanes - 1) / lanes, [&](Int64 i) {
      const kernels::PhiloxBlock block = block_at(a, i);
      T* out = static_cast<T*>(a.result) + i * lanes;
#pragma unroll
      for (int lane = 0; lane < lanes; lane += 2) {
        T pair[] = {draw(a, block, lane), draw(a, block, lane + 1)};
        if constexpr (Kind == normal) {
          const T radius = ::sqrt(-2 * ::log(1 - pair[0]));
          pair[0] = radius * ::cospi(2 * pair[1]);
          pair[1] = radius * ::sinpi(2 * pair[1]);
        }
        if (i * lanes + lane < a.count) out[lane] = pair[0];
        if (i * lanes + lane + 1 < a.count) out[lane + 1] = pair[1];
      }
    });
  }
};

template <int = 0>
struct Bernoulli {
  using Arguments = RandomArguments;

  static void run(const Arguments& a) {
    for_each_index((a.count + 3) / 4, [&](Int64 i) {
      const RandomPosition at = position_of(a, i);
      const kernels::PhiloxBlock block = kernels::philox(at.seed, at.offset);
      float* out = static_cast<float*>(a.result) + 4 * i;
#pragma unroll
      for (int lane = 0; lane < 4; ++lane) {
        if (4 * i + lane >= a.count) break;
        out[lane] = kernels::is_success(out[lane], block.words[lane], at.seed, 4 * at.offset + lane)
                        ? 1
                        : 0;
      }
    });
  }
};

template <int = 0>
struct RandomMask {
  using Arguments = RandomArguments;

  static void run(const Arguments& a) {
    for_each_index((a.count + 3) / 4, [&](Int64 i) {
      const kernels::PhiloxBlock block = block_at(a, i);
      unsigned char* out = static_cast<unsigned char*>(a.result) + 4 * i;
#pragma unroll
      for (int lane = 0; lane < 4; ++lane) {
        if (4 * i + lane < a.count) out[lane] = block.words[lane] >> 8 < a.range ? 1 : 0;
      }
    });
  }
};

/// Each thread replaces one parameter by a sample.
template <int IsGamma>
struct Rejection {
  using Arguments = RandomArguments;

  static void run(const Arguments& a) {
    for_each_index(a.count, [&](Int64 i) {
      const RandomPosition at = position_of(a, i);
      const auto block = [&](unsigned attempt) {
        return kernels::philox(sampling::seed_of_attempt(at.seed, attempt), at.offset);
      };
      double& value = static_cast<double*>(a.result)[i];
      value = IsGamma != 0 ? sampling::gamma<Libm>(value, block)
                           : sampling::poisson<Libm>(value, block);
    });
  }
};

template <int = 0>
struct SetPosition {
  using Arguments = SetPositionArguments;

  static void run(const Arguments& a) {
    for_each_index(1, [&](Int64 /*only*/) { *a.cell = a.value; });
  }
};

}  // namespace retape::gpu
