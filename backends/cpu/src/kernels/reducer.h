#pragma once

// Pairwise reductions. The tree of partial results depends on the sizes alone, so the thread count
// never changes a result.

#include <bit>

#include "isa.h"
#include "kernels/cast.h"
#include "kernels/walk.h"
#include "retape/core/threads.h"
#include "retape/kernels/reduction.h"

namespace retape::cpu_backend {

using kernels::ReductionPlan;

inline constexpr int64_t reduction_tile_bytes = 2048;

/// Neighbouring results that are folded together.
struct ReductionTile {
  std::byte* out;
  const std::byte* in;
  int64_t width;
};

/// What a Reducer does before and after folding. These stages do nothing.
struct PlainStages {
  /// The terms for `count` elements, which it may write to `buffer`, even if they are there.
  static const void* terms(void* /*buffer*/, const void* elements, int64_t /*count*/) {
    return elements;
  }
  /// Turns a tile's totals into its results.
  static void finish(void* /*totals*/, const ReductionTile& /*tile*/) {}
};

// If the input is contiguous along the reduced dims, a tile is a single result, and vectors run
// along the elements being folded. If it is contiguous along the kept dims, a tile is many
// neighbouring results, one in each lane.
template <class Stages>
class Reducer {
 public:
  Reducer(int function, const ReductionPlan& plan, const Stages& stages)
      : stages_(stages),
        kept_(plan.kept),
        reduced_(plan.reduced),
        computed_(compute_dtype(kept_.operands[0].dtype)),
        size_(element_size(computed_)),
        loops_(function_loops(computed_).fold[function]),
        gather_(cast_loop(computed_, kept_.operands[1].dtype)),
        scatter_(cast_loop(kept_.operands[0].dtype, computed_)),
        by_columns_(suits_columns(kept_, reduced_)),
        stride_(by_columns_ ? kept_.strides[0][1] : reduced_.strides[0][0]),
        direct_(kept_.operands[1].dtype == computed_ && stride_ == size_),
        width_(by_columns_ ? std::min(tile_bytes / size_, kept_.sizes[0]) : 1),
        tiles_in_row_((kept_.sizes[0] + width_ - 1) / width_),
        packed_(by_columns_ && reduced_.rank == 1 && width_ == kept_.sizes[0] &&
                reduced_.strides[0][0] == width_ * stride_ &&
                leaf_rows * width_ * size_ <= tile_bytes) {}

  void run() const {
    const int64_t tiles = kept_.numel / kept_.sizes[0] * tiles_in_row_;
    const int64_t work = width_ * reduced_.numel;
    if (tiles < enough_tiles && work >= 2 * parallel_grain) {
      for (int64_t i = 0; i < tiles; ++i) fold_in_pieces(tile(i), work / parallel_grain);
      return;
    }
    parallel_for(tiles, grain_for(work), [&](int64_t begin, int64_t end) {
      by_columns_ ? fold_tiles(begin, end) : fold_single_results(begin, end);
    });
  }

 private:
  using Tile = ReductionTile;

  static constexpr int64_t tile_bytes = reduction_tile_bytes;
  static constexpr int64_t leaf_bytes = 8192;
  static constexpr int leaf_rows = 16;
  static constexpr int64_t enough_tiles = 16;

  static bool suits_columns(const Plan& kept, const Plan& reduced) {
    if (kept.sizes[0] == 1) return false;
    // A short run costs less to gather into columns than to fold across the lanes of a vector.
    const bool is_short = reduced.numel < std::min<int64_t>(leaf_rows, kept.sizes[0]);
    return is_short || kept.strides[0][1] < reduced.strides[0][0];
  }

  void write(const Tile& tile, std::byte* totals) const {
    stages_.finish(totals, tile);
    scatter_(tile.out, kept_.strides[0][0], totals, size_, tile.width);
  }

  void fold_tiles(int64_t begin, int64_t end) const {
    alignas(max_vector_bytes) std::byte totals[tile_bytes];
    for (int64_t i = begin; i < end; ++i) {
      const Tile next = tile(i);
      fold(totals, next, 0, reduced_.numel);
      write(next, totals);
    }
  }

  // Folds many results in one go, because locating and storing each separately would cost more than
  // folding a short row.
  void fold_single_results(int64_t begin, int64_t end) const {
    alignas(max_vector_bytes) std::byte totals[tile_bytes];
    const bool is_one_leaf = reduced_.numel * size_ <= leaf_bytes;
    const auto fold_neighbours = [&](const Cursor& first, int64_t count) {
      Tile next = {nullptr, first.data(1), 1};
      for (int64_t i = 0; i < count; ++i, next.in += kept_.strides[0][1]) {
        is_one_leaf ? fold_run(totals + i * size_, next, 0, reduced_.numel)
                    : fold(totals + i * size_, next, 0, reduced_.numel);
      }
      write({first.data(0), first.data(1), count}, totals);
    };
    for_each_run(kept_, begin, end, fold_neighbours, tile_bytes / size_);
  }

  Tile tile(int64_t number) const {
    const int64_t row = kept_.rank > 1 ? number / tiles_in_row_ : 0;
    const int64_t first = (number - row * tiles_in_row_) * width_;
    const Cursor start(kept_, row, 1);
    return {start.data(0) + first * kept_.strides[0][0],
            start.data(1) + first * kept_.strides[0][1], std::min(width_, kept_.sizes[0] - first)};
  }

  void combine(std::byte* totals, const void* more, int64_t width) const {
    const void* both[] = {totals, more};
    loops_.columns(totals, both, 2, width);
  }

  // With too few tiles to share out, threads share the branches of each tile's tree.
  void fold_in_pieces(const Tile& tile, int64_t wanted) const {
    const auto pieces = static_cast<int64_t>(
        std::bit_floor<uint64_t>(std::min({wanted, reduced_.numel, int64_t{64}})));
    const detail::Scratch<std::byte> totals(pieces * tile_bytes);
    const auto of = [&](int64_t piece) { return totals.data() + piece * tile_bytes; };
    const auto start = [&](int64_t piece) {
      return reduced_.numel / pieces * piece + std::min(piece, reduced_.numel % pieces);
    };
    parallel_for(pieces, 1, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) fold(of(i), tile, start(i), start(i + 1));
    });
    for (int64_t gap = 1; gap < pieces; gap *= 2) {
      for (int64_t i = 0; i < pieces; i += 2 * gap) combine(of(i), of(i + gap), tile.width);
    }
    write(tile, of(0));
  }

  void fold(std::byte* totals, const Tile& tile, int64_t begin, int64_t end) const {
    const int64_t count = end - begin;
    int64_t leaf = by_columns_ ? leaf_rows : leaf_bytes / size_;
    if (packed_ && count >= 2 * leaf) {
      leaf *= leaf_rows;
      if (count <= leaf) return fold_packed(totals, tile, begin, end);
    }
    if (count <= leaf) {
      by_columns_ ? fold_rows(totals, tile, begin, end) : fold_run(totals, tile, begin, end);
      return;
    }
    const int64_t middle = begin + (count / 2 + leaf - 1) / leaf * leaf;
    alignas(max_vector_bytes) std::byte more[tile_bytes];
    fold(totals, tile, begin, middle);
    fold(more, tile, middle, end);
    combine(totals, more, tile.width);
  }

  // The functions for the tree's leaves are not inlined, so that their buffers are not on the stack
  // at every level of the recursion.
  [[gnu::noinline]] void fold_run(std::byte* total, const Tile& tile, int64_t begin,
                                  int64_t end) const {
    alignas(max_vector_bytes) std::byte buffer[leaf_bytes];
    if (direct_ && reduced_.rank == 1) {
      loops_.row(total, stages_.terms(buffer, tile.in + begin * size_, end - begin), end - begin);
      return;
    }
    std::byte* next = buffer;
    for_each_run(reduced_, begin, end, [&](const Cursor& cursor, int64_t count) {
      gather_(next, size_, tile.in + cursor.offset(0), stride_, count);
      next += count * size_;
    });
    loops_.row(total, stages_.terms(buffer, buffer, end - begin), end - begin);
  }

  [[gnu::noinline]] void fold_rows(std::byte* totals, const Tile& tile, int64_t begin,
                                   int64_t end) const {
    alignas(max_vector_bytes) std::byte buffers[leaf_rows][tile_bytes];
    const void* rows[leaf_rows];
    const int count = static_cast<int>(end - begin);
    int i = 0;
    for_each_run(reduced_, begin, end, [&](const Cursor& cursor, int64_t length) {
      const std::byte* row = tile.in + cursor.offset(0);
      for (const int64_t last = i + length; i < last; ++i, row += reduced_.strides[0][0]) {
        if (!direct_) gather_(buffers[i], size_, row, stride_, tile.width);
        rows[i] = stages_.terms(buffers[i], direct_ ? row : buffers[i], tile.width);
      }
    });
    loops_.columns(totals, rows, count, tile.width);
  }

  // Narrow rows that are adjacent in memory are read `leaf_rows` at a time as one long line, which
  // fills the vectors.
  [[gnu::noinline]] void fold_packed(std::byte* totals, const Tile& tile, int64_t begin,
                                     int64_t end) const {
    alignas(max_vector_bytes) std::byte buffers[leaf_rows][tile_bytes];
    alignas(max_vector_bytes) std::byte line[tile_bytes];
    const void* rows[leaf_rows];
    const int lines = static_cast<int>((end - begin) / leaf_rows);
    const int64_t line_width = leaf_rows * width_;
    const auto read = [&](int i, int64_t count) -> const void* {
      const std::byte* in = tile.in + (begin * width_ + i * line_width) * stride_;
      if (!direct_) gather_(buffers[i], size_, in, stride_, count);
      return stages_.terms(buffers[i], direct_ ? in : buffers[i], count);
    };
    for (int i = 0; i < lines; ++i) rows[i] = read(i, line_width);
    loops_.columns(line, rows, lines, line_width);
    if (const int64_t rest = (end - begin) % leaf_rows * width_; rest > 0) {
      combine(line, read(lines, rest), rest);
    }
    for (int i = 0; i < leaf_rows; ++i) rows[i] = line + i * width_ * size_;
    loops_.columns(totals, rows, leaf_rows, width_);
  }

  const Stages& stages_;
  const Plan& kept_;
  const Plan& reduced_;
  DType computed_;
  int64_t size_;
  const FoldLoops& loops_;
  CastLoop gather_;
  CastLoop scatter_;
  bool by_columns_;
  int64_t stride_;  ///< of the input, in the direction of the vectors
  bool direct_;     ///< the loops can read the input as it is
  int64_t width_;
  int64_t tiles_in_row_;
  bool packed_;  ///< the rows of a tile are narrow, and follow one another evenly
};

}  // namespace retape::cpu_backend
