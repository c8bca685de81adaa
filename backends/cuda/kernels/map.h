#pragma once

#include "functions.h"
#include "stretch.h"

namespace retape::gpu {

/// Each thread takes a packet of the result, whose inner dim has no gaps and is at least that long
/// unless it is the only one. `DTypes` has four bits for each operand, the result's lowest.
template <int FunctionIndex, int PartIndex, int ComputedIn, int DTypes>
struct PacketMap {
  using Arguments = PacketMapArguments;
  using Part = pointwise::Part<Function<FunctionIndex>, PartIndex>;
  using T = Computed<ComputedIn>;
  static constexpr int operands = 1 + Part::arguments;

  template <int K>
  using Stored = Element<(DTypes >> 4 * K) % 16>;

  template <int K = 0>
  static constexpr int fewest_lanes() {
    constexpr int own = packet_lanes(sizeof(Stored<K>));
    if constexpr (K + 1 < operands) {
      return own < fewest_lanes<K + 1>() ? own : fewest_lanes<K + 1>();
    } else {
      return own;
    }
  }
  static constexpr int lanes = fewest_lanes();

  using At = Stretch<decltype(Arguments::walk), operands, lanes>;

  template <int K>
  struct Input {
    Input(const Arguments& a, const At& at) : is_constant(!a.walk.data[K]) {
      if (is_constant) {
        constant = convert<T>(a.constants[K]);
      } else {
        loaded = at.template load<K, Stored<K>>();
      }
    }

    Value<T> operator[](int lane) const {
      return is_constant ? constant : convert<T>(loaded[lane]);
    }

    bool is_constant;
    T constant = {};
    Packet<Stored<K>, lanes> loaded = {};
  };

  /// Loads the inputs that are still missing, and then computes.
  template <class... Inputs>
  static void compute(const Arguments& a, const At& at, const Inputs&... inputs) {
    if constexpr (sizeof...(Inputs) < Part::arguments) {
      compute(a, at, inputs..., Input<1 + sizeof...(Inputs)>(a, at));
    } else {
      at.template store<0>(Packet<Stored<0>, lanes>::of(
          [&](int lane) { return convert<Stored<0>>(Part::apply(inputs[lane]...).raw); }));
    }
  }

  static void run(const Arguments& a) {
    if (At::first() < a.walk.count) compute(a, At(a.walk));
  }
};

/// For any strides and dtypes.
template <int FunctionIndex, int PartIndex, int ComputedIn>
struct StridedMap {
  using Arguments = StridedMapArguments;
  using Part = pointwise::Part<Function<FunctionIndex>, PartIndex>;
  using T = Computed<ComputedIn>;

  static void run(const Arguments& a) {
    for_each_index(a.walk.count, [&](Int64 i) {
      const Offsets<1 + Part::arguments> at(a.walk, i);
      store(a.walk.data[0] + at[0], a.dtypes[0], evaluate<Part, T>([&](int k) {
              return a.walk.data[k] ? load<T>(a.walk.data[k] + at[k], a.dtypes[k])
                                    : convert<T>(a.constants[k]);
            }));
    });
  }
};

/// A copy whose sides run along different dims. A tile in shared memory lets both be coalesced.
template <int DType>
struct Transpose {
  using Arguments = TransposeArguments;
  using T = Element<DType>;

  static void run(const Arguments& a) {
    // The extra column puts the cells of one column in different shared-memory banks.
    __shared__ T tile[tile_size][tile_size + 1];
    const Int64 across = (a.sizes[0] + tile_size - 1) / tile_size;
    const Int64 in_plane = across * ((a.sizes[1] + tile_size - 1) / tile_size);
    for (Int64 next = blockIdx.x; next < in_plane * a.planes.count; next += gridDim.x) {
      const Offsets<2> plane(a.planes, next / in_plane);
      const Int64 left = next % in_plane % across * tile_size;
      const Int64 top = next % in_plane / across * tile_size;
      const auto inside = [&](int x, int y) {
        return left + x < a.sizes[0] && top + y < a.sizes[1];
      };
      const auto cell = [&](int side, int x, int y) {
        return reinterpret_cast<T*>(a.planes.data[side] + plane[side] +
                                    (left + x) * a.strides[0][side] +
                                    (top + y) * a.strides[1][side]);
      };
      const int lane = threadIdx.x;
      for (int x = threadIdx.y; x < tile_size; x += blockDim.y) {
        if (inside(x, lane)) tile[x][lane] = *cell(1, x, lane);
      }
      __syncthreads();
      for (int y = threadIdx.y; y < tile_size; y += blockDim.y) {
        if (inside(lane, y)) *cell(0, lane, y) = tile[lane][y];
      }
      __syncthreads();
    }
  }
};

template <int DType>
struct Arange {
  using Arguments = ArangeArguments;
  using T = Element<DType>;

  static void run(const Arguments& a) {
    for_each_index(a.count, [&](Int64 i) {
      static_cast<T*>(a.result)[i] = (convert<T>(a.start) + Value<T>(i) * convert<T>(a.step)).raw;
    });
  }
};

}  // namespace retape::gpu
