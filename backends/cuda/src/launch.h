#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "compiler.h"
#include "context.h"
#include "kernels/arguments.h"
#include "retape/core/plan.h"

namespace retape::cuda_backend {

using kernels::Plan;

/// An instance of a kernel template in kernels/. It is compiled when it is first launched.
struct Kernel {
  template <class... Parameters>
  Kernel(const char* header, const char* name, Parameters... parameters)
      : header(header),
        name(name),
        parameters{static_cast<int>(parameters)...},
        count(sizeof...(Parameters)) {}

  const char* header;  ///< this and the name are literals
  const char* name;
  std::array<int, 4> parameters;
  int count;
  const char* label = "";  ///< added to the name that a profiler shows
  Contraction contraction = Contraction::on;
};

struct Geometry {
  dim3 grid;
  dim3 block;
};

/// Compiles a source that defines `Chosen`, a kernel whose arguments have this size, unless the
/// process has done so before. `name` is what a profiler shows.
cudaKernel_t load_source(const std::string& name, const std::string& source, size_t argument_bytes,
                         int capability, Contraction contraction);

void launch(const OnDevice& on, const Kernel& kernel, const Geometry& geometry,
            const void* arguments, size_t bytes);

template <class Arguments>
void launch(const OnDevice& on, const Kernel& kernel, const Geometry& geometry,
            const Arguments& arguments) {
  static_assert(sizeof(Arguments) <= 4096);
  launch(on, kernel, geometry, &arguments, sizeof(Arguments));
}

constexpr int64_t ceil_div(int64_t count, int64_t by) { return (count + by - 1) / by; }

/// A grid of `wanted` blocks, or of as many as fill the card several times; kernels loop for more.
unsigned grid_size(const OnDevice& on, int64_t wanted);

/// One thread for each of `count` items.
Geometry threads_for(const OnDevice& on, int64_t count);

template <class Arguments>
void launch_over(const OnDevice& on, const Kernel& kernel, int64_t count,
                 const Arguments& arguments) {
  launch(on, kernel, threads_for(on, count), arguments);
}

/// How a block's threads are divided into gpu::Team groups. It depends only on the sizes.
struct TeamLayout {
  /// For `items` of `length` elements each.
  TeamLayout(int64_t items, int64_t length, bool interleaved);

  Geometry geometry(const OnDevice& on, int64_t pieces = 1) const;

  /// Into how many pieces to cut each item so that there is work for a large card.
  int64_t pieces() const;

  bool interleaved;
  int64_t size;
  int64_t in_block;
  int64_t blocks;
  int64_t share;  ///< the elements for one member
};

inline int64_t packets_in(int64_t length, DType dtype) {
  return ceil_div(length, gpu::packet_lanes(element_size(dtype)));
}

/// A team for each gpu::Row.
inline Geometry row_geometry(const OnDevice& on, int64_t rows, int64_t length, DType dtype) {
  return TeamLayout(rows, packets_in(length, dtype), false).geometry(on);
}

/// By the method of Granlund and Montgomery. Nothing may be divided by a size of 0.
template <class Index = gpu::Int64>
gpu::DivisorOf<Index> divisor_for(int64_t size) {
  __extension__ using Wide = unsigned __int128;
  const auto value = static_cast<uint64_t>(std::max<int64_t>(size, 1));
  const auto shift = static_cast<int>(std::bit_width(value - 1));
  const Wide excess = (Wide{1} << shift) - value;
  return {static_cast<Index>(size), static_cast<Index>((excess << 8 * sizeof(Index)) / value + 1),
          shift};
}

/// A plan as kernels take it. Operands on the host get no address.
template <int Operands>
gpu::Walk<Operands> walk_of(const Plan& plan) {
  RETAPE_CHECK(plan.rank <= gpu::max_dims, DeviceError,
               "a kernel on {} takes at most {} dims that do not merge, got {}", plan.device,
               gpu::max_dims, plan.rank);
  gpu::Walk<Operands> walk{};
  walk.count = plan.numel;
  walk.rank = plan.rank;
  for (int d = 0; d < plan.rank; ++d) walk.sizes[d] = divisor_for(plan.sizes[d]);
  for (int i = 0; i < plan.count; ++i) {
    if (!plan.operands[i].on_host) walk.data[i] = reinterpret_cast<char*>(plan.operands[i].data);
    for (int d = 0; d < plan.rank; ++d) walk.strides[d][i] = plan.strides[d][i];
  }
  return walk;
}

/// Null for an absent tensor.
template <class T = void>
T* address_of(const Tensor& tensor) {
  return tensor.defined() ? static_cast<T*>(tensor.data_ptr()) : nullptr;
}

inline gpu::Int64* integers_of(const Tensor& tensor) { return address_of<gpu::Int64>(tensor); }

/// Scratch memory of 64-bit zeros, through which the blocks of a launch talk to each other.
Tensor zeroed_words(const OnDevice& on, int64_t count);

}  // namespace retape::cuda_backend
