#include <cstdlib>

#include "isa.h"
#include "kernels/cast.h"
#include "kernels/walk.h"
#include "retape/core/threads.h"
#include "retape/kernels/pointwise.h"

namespace retape::cpu_backend {
namespace {

constexpr int64_t tile = 32;

/// The dim along which the source has its shortest steps.
int source_inner_dim(const Plan& plan) {
  int inner = 0;
  for (int d = 1; d < plan.rank; ++d) {
    const int64_t step = std::abs(plan.strides[d][1]);
    if (step != 0 && step < std::abs(plan.strides[inner][1])) inner = d;
  }
  return inner;
}

void swap_dims(Plan& plan, int a, int b) {
  std::swap(plan.sizes[a], plan.sizes[b]);
  std::swap(plan.strides[a], plan.strides[b]);
}

template <class T>
void transpose(std::byte* out, const std::byte* in, const Plan& plan, int64_t width,
               int64_t height) {
  constexpr int64_t size = sizeof(T);
  float_loops<T>().transpose(
      reinterpret_cast<T*>(out), plan.strides[1][0] / size,
      {reinterpret_cast<const T*>(in), plan.strides[0][1] / size, width, height});
}

/// Whether a tile can be transposed in registers, which needs equal dtypes and no gaps.
bool only_transposes(const Plan& plan) {
  const DType dtype = plan.operands[0].dtype;
  const int64_t size = element_size(dtype);
  return dtype == plan.operands[1].dtype && size >= 4 && !is_complex(dtype) &&
         plan.strides[0][0] == size && plan.strides[1][1] == size;
}

// For a copy whose source and target are contiguous along different dims. Square tiles use each
// cache line fully before it is evicted. Going through a buffer keeps rows that are a power of two
// apart from evicting each other.
void copy_in_tiles(Plan plan, int across) {
  swap_dims(plan, 1, across);
  const DType from = plan.operands[1].dtype;
  const CastLoop gather = cast_loop(from, from);
  const CastLoop cast = cast_loop(plan.operands[0].dtype, from);
  const int64_t size = element_size(from);
  const bool in_registers = only_transposes(plan);
  const int64_t bands = (plan.sizes[1] + tile - 1) / tile;
  const int64_t planes = plan.numel / (plan.sizes[0] * plan.sizes[1]);

  parallel_for(planes * bands, grain_for(tile * plan.sizes[0]), [&](int64_t begin, int64_t end) {
    Bytes<16> buffer[tile * tile];
    for (int64_t band = begin; band < end; ++band) {
      const Cursor plane(plan, band / bands, 2);
      const int64_t top = band % bands * tile;
      const int64_t height = std::min(tile, plan.sizes[1] - top);
      for (int64_t left = 0; left < plan.sizes[0]; left += tile) {
        const int64_t width = std::min(tile, plan.sizes[0] - left);
        const auto at = [&](int operand, int64_t x, int64_t y) {
          return plane.data(operand) + (left + x) * plan.strides[0][operand] +
                 (top + y) * plan.strides[1][operand];
        };
        if (in_registers) {
          (size == 4 ? transpose<float> : transpose<double>)(at(0, 0, 0), at(1, 0, 0), plan, width,
                                                             height);
          continue;
        }
        for (int64_t x = 0; x < width; ++x) {
          gather(buffer->bytes + x * tile * size, size, at(1, x, 0), plan.strides[1][1], height);
        }
        for (int64_t y = 0; y < height; ++y) {
          cast(at(0, 0, y), plan.strides[0][0], buffer->bytes + y * size, tile * size, width);
        }
      }
    }
  });
}

void copy_in_runs(const Plan& plan) {
  const CastLoop cast = cast_loop(plan.operands[0].dtype, plan.operands[1].dtype);
  parallel_for(plan.numel, parallel_grain, [&](int64_t begin, int64_t end) {
    for_each_run(plan, begin, end, [&](const Cursor& cursor, int64_t count) {
      cast(cursor.data(0), plan.strides[0][0], cursor.data(1), plan.strides[0][1], count);
    });
  });
}

/// For short rows. The cursor advances once for all the rows along dim 1, because advancing it for
/// each would cost more than copying the row.
void copy_in_rows(const Plan& plan) {
  const CastLoop cast = cast_loop(plan.operands[0].dtype, plan.operands[1].dtype);
  const int64_t width = plan.sizes[0];
  parallel_for(plan.numel / width, grain_for(width), [&](int64_t begin, int64_t end) {
    for (Cursor cursor(plan, begin, 1); begin < end;) {
      const int64_t rows = std::min(cursor.left_in_row(), end - begin);
      std::byte* out = cursor.data(0);
      const std::byte* in = cursor.data(1);
      for (int64_t row = 0; row < rows; ++row) {
        cast(out + row * plan.strides[1][0], plan.strides[0][0], in + row * plan.strides[1][1],
             plan.strides[0][1], width);
      }
      begin += rows;
      if (begin < end) cursor.advance(rows);
    }
  });
}

/// For a stack of tiny matrices along dim 2. The runs go along the stack, one for each element of a
/// matrix, and through so few matrices at a time that those stay in the cache.
void copy_along_stack(const Plan& plan) {
  const CastLoop cast = cast_loop(plan.operands[0].dtype, plan.operands[1].dtype);
  const int64_t size = plan.sizes[0] * plan.sizes[1];
  parallel_for(plan.numel / size, grain_for(size), [&](int64_t begin, int64_t end) {
    for (Cursor cursor(plan, begin, 2); begin < end;) {
      const int64_t count = std::min({cursor.left_in_row(), end - begin, 2 * tile * tile / size});
      for (int64_t y = 0; y < plan.sizes[1]; ++y) {
        for (int64_t x = 0; x < plan.sizes[0]; ++x) {
          const auto at = [&](int operand) {
            return cursor.data(operand) + x * plan.strides[0][operand] +
                   y * plan.strides[1][operand];
          };
          cast(at(0), plan.strides[2][0], at(1), plan.strides[2][1], count);
        }
      }
      begin += count;
      if (begin < end) cursor.advance(count);
    }
  });
}

void copy(const Plan& plan) {
  const int across = source_inner_dim(plan);
  if (plan.rank > 2 && plan.sizes[0] < 8 && plan.sizes[1] < 8 && plan.sizes[2] >= tile) {
    copy_along_stack(plan);
  } else if (across != 0 && plan.sizes[across] >= 8 && plan.numel >= 4 * tile * tile) {
    copy_in_tiles(plan, across);
  } else if (plan.rank > 1 && plan.sizes[0] <= 4 && plan.sizes[1] >= tile) {
    // Starting a run costs more than copying a few elements, so a few strided passes are faster.
    Plan swapped = plan;
    swap_dims(swapped, 0, 1);
    copy_in_runs(swapped);
  } else if (plan.rank > 1 && plan.sizes[0] <= 8 * tile) {
    copy_in_rows(plan);
  } else {
    copy_in_runs(plan);
  }
}

void write_steps(int64_t* out, int64_t first, int32_t count, int64_t start, int64_t step) {
  int64_t next = start + first * step;
#pragma omp simd linear(next : step)
  for (int32_t i = 0; i < count; ++i) {
    out[i] = next;
    next += step;
  }
}

// Counting in 32 bits lets the baseline convert a vector at a time.
void write_steps(double* out, int64_t first, int32_t count, double start, double step) {
#pragma omp simd
  for (int32_t i = 0; i < count; ++i) out[i] = start + (static_cast<double>(first) + i) * step;
}

template <class T>
void fill_steps(const Tensor& result, T start, T step) {
  T* out = result.data_ptr<T>();
  parallel_for(result.numel(), parallel_grain, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += parallel_grain) {
      const auto count = static_cast<int32_t>(std::min(parallel_grain, end - first));
      write_steps(out + first, first, count, start, step);
    }
  });
}

void arange(const Tensor& result, const Scalar& start, const Scalar& step) {
  if (result.dtype() == int64) {
    fill_steps(result, start.to<int64_t>(), step.to<int64_t>());
  } else {
    fill_steps(result, start.to<double>(), step.to<double>());
  }
}

}  // namespace

void install_copy() {
  kernels::copy.set(DeviceType::cpu, copy);
  kernels::arange.set(DeviceType::cpu, arange);
}

}  // namespace retape::cpu_backend
