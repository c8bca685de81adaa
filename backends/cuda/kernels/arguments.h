#pragma once

#include "retape/pooling/windows.h"
#include "retape/ranges/power_sum.h"
#include "retape/update/rules.h"

// What the host hands to each kernel. Both sides compile this file.

namespace retape::gpu {

using Int64 = long long;
using Uint64 = unsigned long long;

inline constexpr int max_threads = 256;
inline constexpr int warp_size = 32;

/// Arguments are limited to 4 KiB. Dims that merge count once, so few tensors come near this.
inline constexpr int max_dims = 25;

/// A size, with what turns a division by it into a multiplication and a shift. A card has no
/// instruction that divides integers.
template <class Index>
struct DivisorOf {
  Index value;
  Index multiplier;  ///< its bits are those of an unsigned number
  int shift;
};

using Divisor = DivisorOf<Int64>;

/// A plan's dims, innermost first, with each operand's strides in bytes.
template <int Operands, int Dims = max_dims, class Index = Int64>
struct Walk {
  Index count;
  int rank;
  DivisorOf<Index> sizes[Dims];
  Index strides[Dims][Operands];
  char* data[Operands];
};

/// How many elements a thread moves at once.
constexpr int packet_lanes(Int64 element_size) { return element_size < 2 ? 8 : 16 / element_size; }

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

/// Few dims keep the arguments of the commonest launch short.
inline constexpr int packet_map_dims = 5;

struct PacketMapArguments {
  /// Its strides count elements. In 64 bits, a broadcast's addresses would take longer than its
  /// loads.
  Walk<max_map_operands, packet_map_dims, int> walk;
  Constant constants[max_map_operands];
};

struct StridedMapArguments {
  Walk<max_map_operands> walk;
  int dtypes[max_map_operands];
  Constant constants[max_map_operands];
};

/// The number of the identity function. A map with it is a copy.
inline constexpr int identity = -1;

inline constexpr int tile_size = 32;

struct TransposeArguments {
  Walk<2> planes;
  Int64 sizes[2];       ///< along the target's inner dim, and along the source's
  Int64 strides[2][2];  ///< likewise, for target and source
};

struct CopiesArguments {
  static constexpr int max_copies = 128;

  struct Copy {
    void* to;
    const void* from;
    Int64 bytes;
  };

  Copy copies[max_copies];
};

struct ArangeArguments {
  void* result;
  Int64 count;
  Constant start;
  Constant step;
};

/// No partial result of a reduction is larger.
inline constexpr int partial_bytes = 16;

/// What a reduction loads at once. With packets, one of its walks counts those and not elements.
enum ReductionReads : int { single_elements, row_packets, column_packets, partial_results };

struct ReduceArguments {
  Walk<2> kept;
  Walk<1> reduced;
  Int64 run;             ///< the elements in the dim along which packets lie
  Int64 piece;           ///< how many steps each of the grid's rows folds
  Int64 piece_stride;    ///< between their partial results, or 0 if there is one piece
  ranges::PowerSum how;  ///< a mean uses only the divisor
  int result_dtype;
  bool by_columns;  ///< threadIdx.x runs along the kept dims
};

/// How many packets of a row a thread keeps in registers.
inline constexpr int held_packets = 4;

struct SoftmaxArguments {
  void* result;
  const void* input;
  const void* grad;
  Int64 rows;
  Int64 length;
};

/// A team that looks back takes the tiles in groups of two to this power.
constexpr int look_back_bits(Int64 team_size) {
  int bits = 1;
  while (bits < 5 && 2 << bits <= team_size) ++bits;
  return team_size == 1 ? 3 : bits;
}

/// The size of a chain in which teams look back at totals of `total_bytes`.
constexpr Int64 chain_words(Int64 tiles, Int64 lines, Int64 team_size, Int64 total_bytes) {
  return 1 + (tiles + tiles / ((1 << look_back_bits(team_size)) - 1)) * lines * (total_bytes / 4);
}

/// How many neighbours along a line one thread scans.
constexpr int scan_items(Int64 element_size) { return 32 / element_size; }

struct ScanArguments {
  void* result;
  const void* factors;
  const void* terms;
  Uint64* chain;  ///< null if one team takes all of a line
  Int64 lines;
  Int64 length;
  Divisor columns;
  Divisor tiles;
  bool reverse;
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

/// The tensors are (planes, rows, columns, depth). An axis with a size of 0 is adaptive.
struct PoolArguments {
  void* written;
  const void* read;
  int* positions;  ///< of the maxima
  Int64 count;     ///< of the packets that are written
  Int64 depth;
  Divisor packets;  ///< this and the next two are the written tensor's sizes, innermost first
  Divisor width;
  Divisor height;
  pooling::Axis rows;
  pooling::Axis columns;
  Divisor row_stride;
  Divisor column_stride;
  Int64 divisor;  ///< of an average; 0 for each window's own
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
  static constexpr Int64 weighed_rows = 16 * max_threads;

  void* result;         ///< the losses, or the logits' gradient
  void* total_weights;  ///< one for every `weighed_rows` targets
  const void* logits;
  const Int64* target;
  const void* weight;
  Int64 weight_row_stride;
  const void* grad;
  Int64 grad_stride;
  Int64 rows;
  Int64 classes;
  Int64 ignore_index;
  double target_share;  ///< what label smoothing leaves to the target
  double smoothing_per_class;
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
