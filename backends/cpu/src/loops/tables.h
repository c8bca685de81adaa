#pragma once

#include <cstdint>

#include "retape/pointwise/all.h"
#include "retape/update/rules.h"

// The inner loops, as tables of plain functions over contiguous memory. Those for float and double
// are built once for each instruction set, so this header brings in no inline function that the
// linker could share between the builds.

namespace retape::cpu_backend {

/// No vector is wider, on any instruction set.
inline constexpr int max_vector_bytes = 64;

struct MapOperand {
  const void* data;
  /// 1, or 0 for a constant, which `data` then repeats over max_vector_bytes.
  int64_t step;
};

struct MapLoop {
  void (*run)(void* out, const MapOperand* in, int64_t count) = nullptr;
  bool gives_bool = false;
};

/// Each takes at least one element.
struct FoldLoops {
  void (*row)(void* out, const void* in, int64_t count) = nullptr;
  void (*columns)(void* out, const void* const* rows, int row_count, int64_t width) = nullptr;
};

/// The pointwise functions in one compute type, by their index in pointwise::All.
struct FunctionLoops {
  MapLoop map[pointwise::All::size][1 + pointwise::max_derivatives];
  FoldLoops fold[pointwise::All::size];
};

/// The rows or the columns of a matrix, whichever are contiguous.
template <class T>
struct MatrixLines {
  const T* first;
  int64_t stride;
  int64_t count;
  int64_t length;
};

struct VectorCasts;
struct JacobiLoops;
struct FourierLoops;
template <class T>
struct NormLoops;
template <class T>
struct PoolLoops;
template <class T>
struct RowLoops;
template <class T>
struct AttentionLoops;
template <class T>
struct RecurrenceLoops;
template <class T>
struct ProductLoops;
template <class T>
struct StackLoops;
template <class T>
struct SubstitutionLoops;
template <class T>
struct DistanceLoops;
template <class T>
struct ConvolutionLoops;

template <class T>
struct FloatLoops {
  FunctionLoops functions;
  const NormLoops<T>* norms;
  const PoolLoops<T>* pooling;
  const RowLoops<T>* rows;
  const AttentionLoops<T>* attention;
  const RecurrenceLoops<T>* recurrence;
  const ProductLoops<T>* products;
  const StackLoops<T>* stacks;
  const SubstitutionLoops<T>* substitution;
  const DistanceLoops<T>* distances;
  const ConvolutionLoops<T>* convolution;
  const FourierLoops* fourier;

  int64_t (*arg_extreme)(const T* row, int64_t count, bool largest);

  /// Adds to each `out[i]` the dot product of line i and `vector`.
  void (*add_dots)(T* out, const MatrixLines<T>& lines, const T* vector);
  /// Adds to `out` each line i times `vector[i]`.
  void (*add_multiples)(T* out, const MatrixLines<T>& lines, const T* vector);
  /// Writes the lines as columns. It only moves bits, so it serves any elements of this size.
  void (*transpose)(T* out, int64_t out_stride, const MatrixLines<T>& lines);

  void (*update)(T* parameter, const T* grad, T* const* buffers, int64_t count,
                 const update::Rule& rule, const update::Factors<double>& factors);

  /// Both turn `count` elements' worth of random bits into numbers, in place. The bits fill whole
  /// vectors.
  void (*to_uniform)(void* bits, int64_t count);
  void (*to_normal)(void* bits, int64_t count);
};

struct VectorLoops {
  int vector_bytes;
  FloatLoops<float> floats;
  FloatLoops<double> doubles;
  /// Maps alone, since bools fold as int32.
  FunctionLoops bools;
  FunctionLoops int32s;
  FunctionLoops int64s;
  /// Only their sum and their arithmetic are built for each instruction set. The rest is portable/.
  FunctionLoops complexes;
  const VectorCasts* casts;
  const JacobiLoops* jacobi;
  void (*philox)(uint32_t* words, uint64_t seed, uint64_t first_block, int64_t blocks);
  /// Each byte tells whether the top 24 bits of its word are below `threshold`.
  void (*to_mask)(uint8_t* mask, const uint32_t* words, int64_t count, uint32_t threshold);

  void (*from_bfloats)(float* out, const uint16_t* in, int64_t count);
  void (*to_bfloats)(uint16_t* out, const float* in, int64_t count);
  /// Null where the instruction set cannot convert float16.
  void (*from_halves)(float* out, const uint16_t* in, int64_t count);
  void (*to_halves)(uint16_t* out, const float* in, int64_t count);
};

// clang-format off
namespace baseline { void add_loops(VectorLoops& loops); }
namespace avx2 { void add_loops(VectorLoops& loops); }
namespace avx512 { void add_loops(VectorLoops& loops); }
// clang-format on

}  // namespace retape::cpu_backend
