#include "retape/kernels/indexing.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <functional>
#include <type_traits>

#include "isa.h"
#include "kernels/cast.h"
#include "kernels/walk.h"
#include "retape/core/dtype_switch.h"
#include "retape/core/threads.h"

namespace retape::cpu_backend {
namespace {

using kernels::Combine;

/// One operand's elements along dim 0.
template <class T>
struct Run {
  Run(const Plan& plan, const Cursor& cursor, int operand)
      : first(cursor.data(operand)),
        stride(plan.strides[0][operand]),
        to_next(plan.rank > 1 ? plan.strides[1][operand] : 0) {}

  T* operator[](int64_t i) const { return reinterpret_cast<T*>(first + i * stride); }
  T* data() const { return reinterpret_cast<T*>(first); }
  bool is_contiguous() const { return stride == sizeof(T); }

  std::byte* first;
  int64_t stride;
  int64_t to_next;
};

/// Calls `body(length, a Run<T> for each operand)` for every run. Runs are often short, so the
/// cursor only counts the dims beyond the second.
template <class... T, class Body>
void for_each_whole_run(const Plan& plan, const Body& body) {
  const int64_t length = plan.sizes[0];
  const int64_t runs = plan.rank > 1 ? plan.sizes[1] : 1;
  const auto walk = [&](Run<T>... operands) {
    for (int64_t i = 0; i < runs; ++i) {
      body(length, operands...);
      ((operands.first += operands.to_next), ...);
    }
  };
  Cursor cursor(plan, 0, 2);
  for (int64_t done = 0; done < plan.numel; done += length * runs, cursor.advance()) {
    [&]<int... Operand>(std::integer_sequence<int, Operand...>) {
      walk(Run<T>(plan, cursor, Operand)...);
    }(std::make_integer_sequence<int, sizeof...(T)>());
  }
}

/// Chooses the dim to split among threads, or returns -1. Only dims in which operand 0 has a stride
/// qualify. It prefers the outermost one that divides evenly, and otherwise takes the longest.
int dim_to_share(const Plan& plan) {
  const int64_t threads = detail::available_threads();
  int longest = -1;
  for (int d = plan.rank - 1; d >= 0; --d) {
    if (plan.strides[d][0] == 0) continue;
    if (plan.sizes[d] % threads == 0 || plan.sizes[d] >= 8 * threads) return d;
    if (longest < 0 || plan.sizes[d] > plan.sizes[longest]) longest = d;
  }
  return longest;
}

/// Calls `body(part)` for each thread's part of the plan. The work is split along a dim that is not
/// indexed, so all writes to one element come from one thread, in order, even if indices repeat.
template <class Body>
void share_parts(const Plan& plan, const Body& body) {
  const int dim = plan.numel >= 2 * parallel_grain ? dim_to_share(plan) : -1;
  if (dim < 0) return body(plan);
  const int64_t slice = plan.numel / plan.sizes[dim];
  // Threads that wrote narrow strips would fight over the cache lines between them.
  const int64_t narrowest = 512 / std::abs(plan.strides[dim][0]);
  const int64_t grain = std::max(grain_for(slice), narrowest);
  parallel_for(plan.sizes[dim], grain, [&](int64_t begin, int64_t end) {
    Plan part = plan;
    part.sizes[dim] = end - begin;
    part.numel = slice * (end - begin);
    for (int i = 0; i < plan.count; ++i) part.operands[i].data += begin * plan.strides[dim][i];
    body(part);
  });
}

/// As for_each_whole_run, on several threads.
template <class... T, class Body>
void share_runs(const Plan& plan, const Body& body) {
  share_parts(plan, [&](const Plan& part) { for_each_whole_run<T...>(part, body); });
}

/// Negative if the index is out of range. Unlike a comparison, this vectorises on the baseline.
int64_t margin(int64_t index, int64_t lowest, int64_t size) {
  return (index - lowest) | (size - 1 - index);
}

/// The margins of the least and the greatest index, a cache-sized piece at a time.
int64_t margins_of_extremes(const int64_t* indices, int64_t count, int64_t size) {
  constexpr int64_t piece = 1024;
  constexpr int extremes[] = {pointwise::All::index_of<pointwise::Minimum>(),
                              pointwise::All::index_of<pointwise::Maximum>()};
  int64_t margins = 0;
  for (int64_t first = 0; first < count; first += piece) {
    for (const int function : extremes) {
      int64_t index = 0;
      vector_loops().int64s.fold[function].row(&index, indices + first,
                                               std::min(piece, count - first));
      margins |= margin(index, 0, size);
    }
  }
  return margins;
}

bool indices_fit(const Plan& plan, int64_t size) {
  std::atomic<bool> all_fit = true;
  share_runs<const int64_t>(plan, [size, &all_fit](int64_t count, Run<const int64_t> indices) {
    int64_t margins = 0;
    if (indices.is_contiguous() && count >= 64) {
      margins = margins_of_extremes(indices.data(), count, size);
    } else {
      for (int64_t i = 0; i < count; ++i) margins |= margin(*indices[i], 0, size);
    }
    if (margins < 0) all_fit = false;
  });
  return all_fit;
}

void add_offsets(const Plan& plan, const kernels::IndexedDim& dim) {
  const int64_t lowest = dim.wraps ? -dim.size : 0;
  std::atomic<bool> all_fit = true;
  share_runs<int64_t, const int64_t>(plan, [&](int64_t count, auto offsets, auto indices) {
    const int64_t size = dim.size;
    const int64_t stride = dim.stride;
    int64_t margins = 0;
    for (int64_t i = 0, least = lowest; i < count; ++i) {
      const int64_t index = *indices[i];
      margins |= margin(index, least, size);
      *offsets[i] += (index < 0 ? index + size : index) * stride;
    }
    if (margins < 0) all_fit = false;
  });
  if (all_fit) return;
  // Search again on one thread, so that the error always names the first bad index.
  for_each_whole_run<int64_t, const int64_t>(plan, [&](int64_t count, auto, auto indices) {
    for (int64_t i = 0; i < count; ++i) {
      RETAPE_CHECK(margin(*indices[i], lowest, dim.size) >= 0, IndexError,
                   "{}: index {} is out of range for dim {} of size {}", dim.op, *indices[i],
                   dim.dim, dim.size);
    }
  });
}

template <class T>
void take_run(int64_t count, Run<T> out, Run<const T> in, Run<const int64_t> offsets) {
  if (out.is_contiguous() && in.is_contiguous() && offsets.stride == 0) {
    std::memcpy(out.data(), in.data() + *offsets.data(), count * sizeof(T));
  } else if (out.is_contiguous() && in.stride == 0 && offsets.is_contiguous()) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < count; ++i) out.data()[i] = in.data()[offsets.data()[i]];
  } else {
    for (int64_t i = 0; i < count; ++i) *out[i] = in[i][*offsets[i]];
  }
}

/// Takes rows of at least `Chunk` bytes as if they were elements. A short row is copied sooner than
/// memcpy is called, and sooner than the next one arrives unless that is prefetched.
template <int64_t Chunk>
void take_short_rows(Plan plan) {
  constexpr int64_t ahead = 16;
  const int64_t size = plan.strides[0][0];
  const int64_t last = plan.sizes[0] * size - Chunk;
  plan.numel /= plan.sizes[0];
  --plan.rank;
  for (int d = 0; d < plan.rank; ++d) {
    plan.sizes[d] = plan.sizes[d + 1];
    std::copy_n(plan.strides[d + 1], plan.count, plan.strides[d]);
  }
  for_each_whole_run<std::byte, const std::byte, const int64_t>(
      plan, [=](int64_t count, auto out, auto in, auto offsets) {
        const auto source = [=](int64_t i) { return in[i] + *offsets[i] * size; };
        for (int64_t i = 0; i < count; ++i) {
          if (i + ahead < count) __builtin_prefetch(source(i + ahead));
          const std::byte* row = source(i);
          for (int64_t at = 0; at < last; at += Chunk) std::memcpy(out[i] + at, row + at, Chunk);
          std::memcpy(out[i] + last, row + last, Chunk);
        }
      });
}

void take(const Plan& plan) {
  share_parts(plan, [](const Plan& part) {
    const int64_t size = element_size(part.operands[0].dtype);
    const auto* strides = part.strides[0];
    const int64_t row_bytes = part.sizes[0] * size;
    if (part.rank > 1 && strides[0] == size && strides[1] == size && strides[2] == 0 &&
        row_bytes >= 4 && row_bytes <= 128) {
      return row_bytes < 16 ? take_short_rows<4>(part) : take_short_rows<16>(part);
    }
    switch_size(part.operands[0].dtype, [&]<class T>() {
      for_each_whole_run<T, const T, const int64_t>(part, [](auto... run) { take_run<T>(run...); });
    });
  });
}

template <class T, class Write>
void put_each(const Plan& plan, const Write& write) {
  share_runs<T, const T, const int64_t>(plan, [&](int64_t count, auto out, auto in, auto offsets) {
    if (out.is_contiguous() && in.is_contiguous() && offsets.stride == 0) {
      T* row = out.data() + *offsets.data();
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) write(row[i], in.data()[i]);
    } else if (out.stride == 0 && in.is_contiguous() && offsets.is_contiguous()) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < count; ++i) write(out.data()[offsets.data()[i]], in.data()[i]);
    } else if (out.stride == 0 && in.stride == 0 && offsets.is_contiguous()) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < count; ++i) write(out.data()[offsets.data()[i]], *in.data());
    } else {
      for (int64_t i = 0; i < count; ++i) write(out[i][*offsets[i]], *in[i]);
    }
  });
}

/// Integers go through an unsigned type, in which overflow wraps.
template <class T, class Operation>
T combined(const T& a, const T& b, Operation operation) {
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  return static_cast<T>(
      operation(static_cast<Wide>(load_element(&a)), static_cast<Wide>(load_element(&b))));
}

template <class T>
void put_extremes(const Plan& plan, bool largest) {
  // Written as two choices, each is an instruction or a blend rather than a branch.
  const auto unless_nan = [](T value, T chosen) { return std::isnan(value) ? value : chosen; };
  if (largest) {
    put_each<T>(plan, [=](T& cell, T value) { cell = unless_nan(value, std::max(cell, value)); });
  } else {
    put_each<T>(plan, [=](T& cell, T value) { cell = unless_nan(value, std::min(cell, value)); });
  }
}

void put(const Plan& plan, Combine how) {
  if (how == Combine::maximum || how == Combine::minimum) {
    const DType dtype = plan.operands[0].dtype;
    if (dtype == int64) return put_extremes<int64_t>(plan, how == Combine::maximum);
    return switch_float(dtype, [&]<class T>() { put_extremes<T>(plan, how == Combine::maximum); });
  }
  if (how == Combine::assign) {
    switch_size(plan.operands[0].dtype,
                [&]<class T>() { put_each<T>(plan, [](T& cell, T value) { cell = value; }); });
    return;
  }
  switch_dtype(plan.operands[0].dtype, [&]<class T>() {
    if constexpr (!detail::HalfFloat<T>) {
      if (how == Combine::add) {
        put_each<T>(plan,
                    [](T& cell, const T& value) { cell = combined(cell, value, std::plus()); });
      } else {
        put_each<T>(
            plan, [](T& cell, const T& value) { cell = combined(cell, value, std::multiplies()); });
      }
    }
  });
}

int64_t count_true(const Tensor& mask) {
  const auto* flags = static_cast<const uint8_t*>(mask.data_ptr());
  return std::count_if(flags, flags + mask.numel(), [](uint8_t flag) { return flag != 0; });
}

void nonzero(const Tensor& result, const Tensor& mask) {
  const auto* flags = static_cast<const uint8_t*>(mask.data_ptr());
  const int64_t rank = mask.dim();
  const int64_t count = result.size(0);
  auto* columns = result.data_ptr<int64_t>();
  int64_t* last = columns + (rank - 1) * count;
  const int64_t length = mask.shape().back();
  Shape row = Shape::filled(rank - 1, 0);
  for (int64_t found = 0; found < count; flags += length) {
    const int64_t before = found;
    // Every position is written and only a true one kept, since a branch would often mispredict.
    for (int64_t i = 0; i < length && found < count; ++i) {
      last[found] = i;
      found += static_cast<int64_t>(flags[i] != 0);
    }
    for (int64_t d = 0; d < rank - 1; ++d) {
      std::fill_n(columns + d * count + before, found - before, row[d]);
    }
    for (int64_t d = rank - 2; d >= 0 && ++row[d] == mask.shape()[d]; --d) row[d] = 0;
  }
}

}  // namespace

void install_indexing() {
  kernels::indices_fit.set(DeviceType::cpu, indices_fit);
  kernels::add_offsets.set(DeviceType::cpu, add_offsets);
  kernels::take.set(DeviceType::cpu, take);
  kernels::put.set(DeviceType::cpu, put);
  kernels::count_true.set(DeviceType::cpu, count_true);
  kernels::nonzero.set(DeviceType::cpu, nonzero);
}

}  // namespace retape::cpu_backend
