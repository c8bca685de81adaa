#pragma once

#include "retape/pooling/windows.h"
#include "retape/update/rules.h"

// What the host hands to each kernel. Both sides compile this file.

namespace retape::gpu {

using Int64 = long long;
using Uint64 = unsigned long long;

inline constexpr int max_threads = 256;

/// Arguments are limited to 4 KiB. Dims that merge count once, so few tensors come near this.
inline constexpr int max_dims = 25;

/// A plan's dims, innermost first, with each operand's strides in bytes.
template <int Operands>
struct Walk {
  Int64 count;
  int rank;
  Int64 sizes[max_dims];
  Int64 strides[max_dims][Operands];
  char* data[Operands];
};

/// The first bad index or failed check on a card, in host memory that the card can write.
struct Fault {
  enum State : int { none, claimed, written };
  enum Kind : int { bad_index, bad_target, bad_value };

  int state;
  /// The op's name, or a check's message. It is a host address, which the kernel only passes back.
  const char* op;
  Int64 index;
  Int64 dim;  ///< or the sample, for a target
  Int64 size;
  Kind kind;
};

struct CheckArguments {
  const unsigned char* holds;
  Int64 count;
  Fault* fault;
  Fault details;
};

/// A number from the host, which stands in for an operand without data.
struct Constant {
  Int64 integer;
  double real;
  double imag;
};

inline constexpr int max_map_operands = 6;

struct FlatMapArguments {
  Int64 count;
  char* data[max_map_operands];
  bool repeats[max_map_operands];
  Constant constants[max_map_operands];
};

struct StridedMapArguments {
  Walk<max_map_operands> walk;
  int dtypes[max_map_operands];
  Constant constants[max_map_operands];
};

/// The number of the identity function. A map with it is a copy.
inline constexpr int identity = -1;

/// A flat map moves this many elements of its wider dtype at once.
constexpr int packet_lanes(Int64 element_size) { return element_size < 2 ? 8 : 16 / element_size; }

inline constexpr int tile_size = 32;

struct TransposeArguments {
  Walk<2> planes;
  Int64 sizes[2];       ///< along the target's inner dim, and along the source's
  Int64 strides[2][2];  ///< likewise, for target and source
};

struct ArangeArguments {
  void* result;
  Int64 count;
  Constant start;
  Constant step;
};

/// No partial result of a reduction is larger.
inline constexpr int partial_bytes = 16;

struct ReduceArguments {
  Walk<2> kept;
  Walk<1> reduced;
  Int64 piece;         ///< how many elements each of the grid's rows folds
  Int64 piece_stride;  ///< between their partial results, or 0 if there is one piece
  int result_dtype;
  bool reads_partials;
  bool by_columns;  ///< threadIdx.x runs along the kept dims
};

struct ScanArguments {
  void* result;
  const void* factors;
  const void* terms;
  void* totals;  ///< 32 bytes for each piece of each line
  Int64 lines;
  Int64 length;
  Int64 columns;
  Int64 piece;
  bool reverse;
  bool only_totals;
};

struct SortEntry {
  Int64 key;
  Int64 position;
};

struct SortArguments {
  SortEntry* to;
  const void* from;
  Int64 count;
  Int64 length;
  Int64 run;  ///< the length of the sorted runs that are made, or merged in pairs
  bool descending;
};

struct SearchArguments {
  Int64* positions;
  const void* rows;
  const void* values;
  Int64 count;
  Int64 length;
  Int64 values_in_row;
  bool right;
};

struct OffsetArguments {
  Walk<2> walk;
  Int64 stride;
  bool wraps;
  Fault* fault;
  Fault details;
};

struct MoveArguments {
  Walk<3> walk;
  Int64* addresses;    ///< for an ordered put: each step's place in the target
  const Int64* order;  ///< and the steps, sorted by it
};

struct NonzeroArguments {
  Int64* coordinates;
  const unsigned char* mask;
  const Int64* running_count;
  Int64 count;
  int rank;
  Int64 sizes[64];
};

struct RandomPosition {
  Uint64 seed;
  Uint64 offset;
};

enum Distribution : int { uniform, normal, integers };

struct RandomArguments {
  void* result;
  Int64 count;
  RandomPosition start;
  const RandomPosition* replayed;  ///< in a graph: the seed, and what to add to the offset
  Int64 low;
  Uint64 range;  ///< or a mask's threshold
};

struct SetPositionArguments {
  RandomPosition* cell;
  RandomPosition value;
};

struct PoolArguments {
  void* result;
  int* positions;
  const void* input;
  Int64 count;
  pooling::Axis rows;
  pooling::Axis columns;
};

struct MaxPoolBackwardArguments {
  void* input_grad;
  const void* grad;
  const int* positions;
  Int64 count;
  Int64 input_plane;
  Int64 output_plane;
};

/// The tensors are (planes, rows, columns, depth). An axis with a size of 0 is adaptive.
struct AvgPoolArguments {
  void* written;
  const void* read;
  Int64 count;
  Int64 depth;
  pooling::Axis rows;
  pooling::Axis columns;
  Int64 divisor;  ///< 0 for each window's own
  bool counts_padding;
};

struct EmbeddingArguments {
  void* weight_grad;
  void* pieces;  ///< room for as many elements as `grad` has
  const void* grad;
  const Int64* indices;
  const Int64* order;  ///< the rows of `grad`, sorted by their indices
  Int64 count;
  Int64 rows;
  Int64 width;
};

struct CrossEntropyArguments {
  void* result;  ///< the losses, or the logits' gradient
  void* total_weight;
  const void* logits;
  const Int64* target;
  const void* weight;
  const void* grad;
  Int64 grad_stride;
  Int64 rows;
  Int64 classes;
  Int64 ignore_index;
  double label_smoothing;
  Fault* fault;
  const char* op;
};

struct UpdateArguments {
  static constexpr int max_shares = 48;
  static constexpr int block_elements = 8 * max_threads;

  struct Share {
    void* parameter;
    const void* grad;
    void* buffers[update::max_buffers];
    double* step;
    bool is_first;
    Int64 count;
    Int64 end_block;  ///< the blocks up to here belong to this share and those before it
  };

  const double* lr;
  const double* momentum;
  update::Rule rule;
  int count;
  Share shares[max_shares];
};

struct GemmArguments {
  struct Matrices {
    const void* data;
    Int64 batch_stride;
    Int64 row_stride;
    Int64 column_stride;
  };

  void* result;
  Matrices a;
  Matrices b;
  Matrices bias;
  Int64 count;
  Int64 rows;
  Int64 columns;
  Int64 inner;
};

}  // namespace retape::gpu
