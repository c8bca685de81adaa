#pragma once

#include "functions.h"
#include "grid.h"

namespace retape::gpu {

/// Elements that one instruction moves together.
template <class T, int Lanes>
struct alignas(sizeof(T) * Lanes) Packet {
  T lanes[Lanes];
};

/// For aligned operands without gaps, which all have the dtype In.
template <int FunctionIndex, int PartIndex, int In, int Out>
struct FlatMap {
  using Arguments = FlatMapArguments;
  using Part = pointwise::Part<Function<FunctionIndex>, PartIndex>;
  using Input = Element<In>;
  using Output = Element<Out>;
  using T = Computed<In>;
  static constexpr int operands = 1 + Part::arguments;

  template <int Lanes>
  static void packet(const Arguments& a, const T* repeated, Int64 index) {
    Packet<Input, Lanes> inputs[operands] = {};
#pragma unroll
    for (int k = 1; k < operands; ++k) {
      if (!a.repeats[k])
        inputs[k] = reinterpret_cast<const Packet<Input, Lanes>*>(a.data[k])[index];
    }
    Packet<Output, Lanes> outputs;
#pragma unroll
    for (int lane = 0; lane < Lanes; ++lane) {
      outputs.lanes[lane] = convert<Output>(evaluate<Part, T>(
          [&](int k) { return a.repeats[k] ? repeated[k] : convert<T>(inputs[k].lanes[lane]); }));
    }
    reinterpret_cast<Packet<Output, Lanes>*>(a.data[0])[index] = outputs;
  }

  static void run(const Arguments& a) {
    T repeated[operands] = {};
#pragma unroll
    for (int k = 1; k < operands; ++k) {
      if (!a.repeats[k]) continue;
      repeated[k] = a.data[k] ? convert<T>(*reinterpret_cast<const Input*>(a.data[k]))
                              : convert<T>(a.constants[k]);
    }
    constexpr int lanes =
        packet_lanes(sizeof(Input) > sizeof(Output) ? sizeof(Input) : sizeof(Output));
    const Int64 packets = a.count / lanes;
    for_each_index(packets, [&](Int64 i) { packet<lanes>(a, repeated, i); });
    if constexpr (lanes > 1) {
      for_each_index(a.count % lanes,
                     [&](Int64 i) { packet<1>(a, repeated, packets * lanes + i); });
    }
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
