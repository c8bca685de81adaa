#include "retape/kernels/indexing.h"

#include <algorithm>
#include <functional>
#include <type_traits>

#include "cast.h"
#include "install.h"
#include "retape/core/dtype_switch.h"
#include "retape/core/make.h"
#include "retape/core/threads.h"
#include "walk.h"

namespace retape::cpu_backend {
namespace {

/// One operand's elements along a run.
template <class T>
struct Run {
  Run(const Plan& plan, const Cursor& cursor, int operand)
      : first(cursor.data(operand)), stride(plan.strides[0][operand]) {}

  T* operator[](int64_t i) const { return reinterpret_cast<T*>(first + i * stride); }

  std::byte* first;
  int64_t stride;
};

void add_offsets(const Plan& plan, const kernels::IndexedDim& dim) {
  const int64_t lowest = dim.wraps ? -dim.size : 0;
  for_each_run(plan, 0, plan.numel, [&](const Cursor& cursor, int64_t count) {
    const Run<int64_t> offsets(plan, cursor, 0);
    const Run<const int64_t> indices(plan, cursor, 1);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t index = *indices[i];
      RETAPE_CHECK(index >= lowest && index < dim.size, IndexError,
                   "{}: index {} is out of range for dim {} of size {}", dim.op, index, dim.dim,
                   dim.size);
      *offsets[i] += (index < 0 ? index + dim.size : index) * dim.stride;
    }
  });
}

void take(const Plan& plan) {
  const CastLoop move = cast_loop(plan.operands[0].dtype, plan.operands[0].dtype);
  parallel_for(plan.numel, parallel_grain, [&](int64_t begin, int64_t end) {
    switch_size(plan.operands[0].dtype, [&]<class T>() {
      for_each_run(plan, begin, end, [&](const Cursor& cursor, int64_t count) {
        const Run<T> out(plan, cursor, 0);
        const Run<const T> in(plan, cursor, 1);
        const Run<const int64_t> offsets(plan, cursor, 2);
        if (offsets.stride == 0) {
          move(out.first, out.stride, in[0][*offsets[0]].bytes, in.stride, count);
          return;
        }
        for (int64_t i = 0; i < count; ++i) *out[i] = in[i][*offsets[i]];
      });
    });
  });
}

// One thread writes, since positions may repeat.
template <class T, class Write>
void put_each(const Plan& plan, const Write& write) {
  for_each_run(plan, 0, plan.numel, [&](const Cursor& cursor, int64_t count) {
    const Run<T> out(plan, cursor, 0);
    const Run<const T> in(plan, cursor, 1);
    const Run<const int64_t> offsets(plan, cursor, 2);
    if (offsets.stride == 0 && out.stride == sizeof(T) && in.stride == sizeof(T)) {
      T* __restrict row = out[0] + *offsets[0];
      for (int64_t i = 0; i < count; ++i) write(row[i], in[0][i]);
      return;
    }
    for (int64_t i = 0; i < count; ++i) write(out[i][*offsets[i]], *in[i]);
  });
}

/// Integers go through an unsigned type, in which overflow wraps.
template <class T, class Operation>
T combined(T a, T b, Operation operation) {
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  return static_cast<T>(operation(static_cast<Wide>(a), static_cast<Wide>(b)));
}

void put(const Plan& plan, ScatterReduce reduce) {
  if (reduce == ScatterReduce::none) {
    switch_size(plan.operands[0].dtype,
                [&]<class T>() { put_each<T>(plan, [](T& cell, T value) { cell = value; }); });
    return;
  }
  switch_dtype(plan.operands[0].dtype, [&]<class T>() {
    if constexpr (!detail::HalfFloat<T>) {
      if (reduce == ScatterReduce::add) {
        put_each<T>(plan, [](T& cell, T value) { cell = combined(cell, value, std::plus()); });
      } else {
        put_each<T>(plan,
                    [](T& cell, T value) { cell = combined(cell, value, std::multiplies()); });
      }
    }
  });
}

Tensor nonzero(const Tensor& mask) {
  const bool* flags = mask.data_ptr<bool>();
  const int64_t rank = mask.dim();
  const int64_t count = std::count(flags, flags + mask.numel(), true);
  Tensor result = detail::make_strided({count, rank}, {1, std::max<int64_t>(count, 1)}, int64, {});
  if (rank == 0) return result;
  auto* columns = result.data_ptr<int64_t>();
  int64_t* last = columns + (rank - 1) * count;
  const int64_t length = mask.shape().back();
  Shape row = Shape::filled(rank - 1, 0);
  for (int64_t found = 0; found < count; flags += length) {
    const int64_t before = found;
    // Every position is written and only a true one kept, since a branch would often mispredict.
    for (int64_t i = 0; i < length && found < count; ++i) {
      last[found] = i;
      found += static_cast<int64_t>(flags[i]);
    }
    for (int64_t d = 0; d < rank - 1; ++d) {
      std::fill_n(columns + d * count + before, found - before, row[d]);
    }
    for (int64_t d = rank - 2; d >= 0 && ++row[d] == mask.shape()[d]; --d) row[d] = 0;
  }
  return result;
}

}  // namespace

void install_indexing() {
  kernels::add_offsets.set(DeviceType::cpu, add_offsets);
  kernels::take.set(DeviceType::cpu, take);
  kernels::put.set(DeviceType::cpu, put);
  kernels::nonzero.set(DeviceType::cpu, nonzero);
}

}  // namespace retape::cpu_backend
