// A block of `b` is packed to stay in the L2 cache, and bands of `a` sweep across it from L1. `a`
// is used where it lies, unless it is stored by columns and long enough to compete for the cache's
// sets.

#include "loops/products.h"
#include "loops/simd/square.h"
#include "loops/simd/tiles.h"
#include "loops/simd/vec.h"
#include "loops/tables.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

constexpr int64_t block_bytes = int64_t{128} << 10;
constexpr int64_t level1_bytes = int64_t{32} << 10;
constexpr int64_t packed_bands = 8;

/// With no more rows than this, `b` is not read often enough to repay packing it.
constexpr int64_t few_rows = 4 * patch_rows;

/// Lines that lie far apart are too short for the processor's own prefetcher.
constexpr int64_t lines_ahead = 8;

template <class T>
void prefetch(const T* line, int64_t length) {
  for (int64_t i = 0; i < length; i += 64 / sizeof(T)) __builtin_prefetch(line + i);
}

/// The size of the fewest equal parts of at most about `most` each, in whole units.
int64_t even_part(int64_t total, int64_t most, int64_t unit) {
  // A small product would notice the two divisions.
  if (total > most) {
    const int64_t parts = (total + most - 1) / most;
    total = (total + parts - 1) / parts;
  }
  return (total + unit - 1) / unit * unit;
}

template <class T>
class BlockedProduct {
 public:
  explicit BlockedProduct(const MatrixProduct<T>& product)
      : whole_(product),
        depth_(product.depth <= deepest_block ? product.depth
                                              : even_part(product.depth, deepest_block, V::lanes)),
        width_(even_part(product.columns, block_bytes / (depth_ * size), panel_width)),
        packs_a_(product.a.column_stride != 1 && product.columns > panel_width &&
                 outgrows_level1(product.a.column_stride)),
        packs_b_(!product.b.is_packed &&
                 (product.b.column_stride != 1 ||
                  (product.rows > few_rows && outgrows_level1(product.b.row_stride)))) {}

  bool packs_b() const { return packs_b_; }
  int64_t scratch() const { return packed_b_size() + (packs_a_ ? packed_rows * depth_ : 0); }

  void run(T* scratch) const {
    for (int64_t column = 0; column < whole_.columns; column += width_) {
      for (int64_t k = 0; k < whole_.depth; k += depth_) {
        Tile tile = block(column, k);
        if (packs_b_) pack_b(tile, scratch);
        packs_a_ ? run_packing_a(tile, scratch + packed_b_size()) : tile.run();
      }
    }
  }

  void pack_all_of_b(T* packed) const {
    Tile tile = block(0, 0);
    tile.columns = whole_.columns;
    tile.depth = whole_.depth;
    pack_b(tile, packed);
  }

 private:
  using V = Vec<T>;
  using Tile = TileProduct<T>;
  static constexpr int64_t size = sizeof(T);
  static constexpr int64_t panel_width = Tile::panel_width;
  static constexpr int64_t packed_rows = packed_bands * patch_rows;

  bool outgrows_level1(int64_t depth_stride) const {
    return depth_ * depth_stride * size > level1_bytes / 2;
  }
  int64_t packed_b_size() const { return packs_b_ ? depth_ * width_ : 0; }

  Tile block(int64_t column, int64_t k) const {
    const auto& [out, a, b, addend, rows, columns, depth] = whole_;
    const StridedRows<const T> so_far{out.first + column, out.stride};
    const StridedRows<const T> at_start{addend.first ? addend.first + column : nullptr,
                                        addend.stride};
    return {.out = {out.first + column, out.stride},
            .a = a.first + k * a.column_stride,
            .a_row_stride = a.row_stride,
            .a_depth_stride = a.column_stride,
            .b = {b.first + k * b.row_stride + column * b.column_stride, b.row_stride},
            .rows = rows,
            .columns = smaller(width_, columns - column),
            .depth = smaller(depth_, depth - k),
            .addend = k > 0 ? so_far : at_start,
            .b_panel_stride = b.is_packed ? depth * panel_width : panel_width};
  }

  /// Makes each panel of the tile's `b` contiguous.
  [[gnu::noinline, gnu::flatten]] void pack_b(Tile& tile, T* packed) const {
    const T* const from = tile.b.first;
    const int64_t depth = tile.depth;
    const auto store = [=](uint64_t k, uint64_t column, V v, auto... /*rest*/) {
      v.store(packed + (column / panel_width * depth + k) * panel_width + column % panel_width);
    };
    if (const int64_t stride = whole_.b.column_stride; stride != 1) {
      const auto load = [=](int64_t column, int64_t k, auto... rest) {
        return V::load(from + column * stride + k, rest...);
      };
      for_each_transposed<V>(tile.columns, depth, load, store);
    } else {
      for (int64_t k = 0; k < depth; ++k) {
        const T* line = from + k * tile.b.stride;
        if (k + lines_ahead < depth) prefetch(line + lines_ahead * tile.b.stride, tile.columns);
        for_each_vector<V>(tile.columns, [&](int64_t column, auto... rest) {
          store(k, column, V::load(line + column, rest...));
        });
      }
    }
    tile.b = {packed, panel_width};
    tile.b_panel_stride = depth * panel_width;
  }

  /// Several bands are packed together, so that whole cache lines of `a` are used.
  [[gnu::noinline]] static void run_packing_a(Tile tile, T* packed) {
    const int64_t depth = tile.depth;
    while (tile.rows >= patch_rows) {
      const int64_t bands = smaller(packed_bands, tile.rows / patch_rows);
      for (int64_t k = 0; k < depth; ++k) {
        const T* line = tile.a + k * tile.a_depth_stride;
        if (k + lines_ahead < depth)
          prefetch(line + lines_ahead * tile.a_depth_stride, packed_rows);
        for (int64_t i = 0; i < bands; ++i) {
          __builtin_memcpy(packed + (i * depth + k) * patch_rows, line + i * patch_rows,
                           patch_rows * size);
        }
      }
      for (int64_t i = 0; i < bands; ++i) {
        Tile band = tile;
        band.a = packed + i * depth * patch_rows;
        band.a_depth_stride = band.rows = patch_rows;
        band.run();
        tile.rows -= patch_rows;
        tile.a += patch_rows;
        tile.out.first += patch_rows * tile.out.stride;
        tile.addend.first += patch_rows * tile.addend.stride;
      }
    }
    tile.run();
  }

  const MatrixProduct<T>& whole_;
  int64_t depth_;  ///< of a block
  int64_t width_;  ///< of a block
  bool packs_a_;
  bool packs_b_;
};

template <class T>
constexpr ProductLoops<T> product_loops = {
    [](const MatrixProduct<T>& product) { return BlockedProduct<T>(product).scratch(); },
    [](const MatrixProduct<T>& product, T* scratch) { BlockedProduct<T>(product).run(scratch); },
    TileProduct<T>::panel_width,
    [](const MatrixProduct<T>& product) { return BlockedProduct<T>(product).packs_b(); },
    [](const MatrixProduct<T>& product, T* packed) {
      BlockedProduct<T>(product).pack_all_of_b(packed);
    }};

}  // namespace

void add_matrix_product_loops(VectorLoops& loops) {
  loops.floats.products = &product_loops<float>;
  loops.doubles.products = &product_loops<double>;
}

}  // namespace retape::cpu_backend::RETAPE_ISA
