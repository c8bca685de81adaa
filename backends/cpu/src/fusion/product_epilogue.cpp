// Each thread computes a few whole rows of the result at a time, and runs the chain on them while
// they are in its cache.

#include <algorithm>

#include "fusion/chain.h"
#include "fusion/product.h"
#include "retape/core/threads.h"

namespace retape::cpu_backend {
namespace {

constexpr int64_t product_tile_bytes = int64_t{32} << 10;

/// Whole bands of every instruction set's loops.
constexpr int64_t rows_in_tile_unit = 12;

/// Every tile reads all of `b`, which must therefore stay in the L2 cache.
constexpr int64_t most_bytes_of_b = int64_t{512} << 10;

constexpr size_t most_epilogue_operands = 48;

template <class T>
class TiledProduct final : public kernels::Fused {
 public:
  TiledProduct(const PreparedProduct& product, const kernels::Product::Epilogue& epilogue,
               TiledChain chain)
      : product_(product),
        chain_(std::move(chain)),
        chain_operands_(std::ssize(epilogue.chain->operands)),
        result_(epilogue.result),
        keeps_result_(epilogue.keeps_result) {
    const MatrixProduct<T> whole = one_of<T>(product.sizes, 0);
    const int64_t unit_bytes = rows_in_tile_unit * whole.columns * sizeof(T);
    tile_rows_ = std::max<int64_t>(product_tile_bytes / unit_bytes, 1) * rows_in_tile_unit;
    constexpr int64_t line = max_vector_bytes / sizeof(T);
    tile_at_ = loops_.packs_b(whole) ? packed_size(whole) : 0;
    rest_at_ =
        tile_at_ + (keeps_result_ ? 0 : (tile_rows_ * whole.columns + line - 1) / line * line);
    MatrixProduct<T> tile = whole;
    if (tile_at_ > 0) tile.b = packed_matrix<T>(nullptr, whole.depth);
    scratch_size_ = rest_at_ + loops_.scratch_for(tile);
  }

  int64_t scratch_bytes() const { return scratch_size_ * sizeof(T); }

  void run(std::byte* const* operands) const override {
    Product product = product_.reading(operands);
    if (scratch_size_ > 0) {
      product.scratch = {operands[chain_operands_ - (keeps_result_ ? 0 : 1)],
                         static_cast<size_t>(scratch_bytes())};
    }
    const int64_t per_unit = rows_in_unit * product.columns * (product.depth + element_cost);
    parallel_for((product.rows + rows_in_unit - 1) / rows_in_unit,
                 blocked_work_per_thread / per_unit + 1, [&](int64_t begin, int64_t end) {
                   run_rows(product, operands, begin * rows_in_unit,
                            std::min(end * rows_in_unit, product.rows));
                 });
  }

 private:
  /// What an element costs in the chain, in multiplications. With this, threads are woken for any
  /// result for which a pointwise kernel would wake them.
  static constexpr int64_t element_cost = 16;

  void run_rows(const Product& product, std::byte* const* operands, int64_t row,
                int64_t end) const {
    const ShareScratch<T> scratch(product, row == 0, scratch_size_);
    std::byte* addresses[most_epilogue_operands];
    for (int64_t i = 0; i < chain_operands_; ++i) {
      if (keeps_result_ || i != result_) addresses[i] = *operands++;
    }
    MatrixProduct<T> whole = one_of<T>(product, 0);
    if (tile_at_ > 0) {
      loops_.pack(whole, scratch.data());
      whole.b = packed_matrix<T>(scratch.data(), whole.depth);
    }
    for (; row < end; row += tile_rows_) {
      const int64_t first = row * whole.columns;
      whole.out.first = keeps_result_ ? reinterpret_cast<T*>(addresses[result_])
                                      : start_of_result(scratch.data() + tile_at_, first);
      addresses[result_] = reinterpret_cast<std::byte*>(whole.out.first);
      const MatrixProduct<T> tile = rows_of(whole, row, std::min(row + tile_rows_, end));
      loops_.multiply(tile, scratch.data() + rest_at_);
      chain_.run(addresses, first, first + tile.rows * whole.columns);
    }
  }

  /// Where a result would start whose element `first` is at `tile`. Nothing there is touched.
  static T* start_of_result(T* tile, int64_t first) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(tile) - first * sizeof(T));
  }

  const ProductLoops<T>& loops_ = *float_loops<T>().products;
  PreparedProduct product_;
  TiledChain chain_;
  int64_t chain_operands_;
  int result_;
  bool keeps_result_;
  int64_t tile_rows_;
  // A thread's scratch holds the packed `b`, a tile, and what the loops need, if they are wanted.
  int64_t tile_at_;
  int64_t rest_at_;
  int64_t scratch_size_;
};

}  // namespace

kernels::FusedWithBlock prepare_epilogue(const PreparedProduct& product,
                                         const kernels::Product::Epilogue& epilogue) {
  const Product& sizes = product.sizes;
  const int64_t row_bytes = sizes.columns * element_size(sizes.dtype);
  kernels::FusedWithBlock fused;
  // A small result is still in the cache afterwards, and a wide one is better cut into columns.
  if (sizes.count > 1 || sizes.rows * row_bytes < 2 * product_tile_bytes ||
      sizes.rows < sizes.columns || sizes.depth * row_bytes > most_bytes_of_b ||
      epilogue.chain->operands.size() > most_epilogue_operands) {
    return fused;
  }
  std::optional<TiledChain> chain = TiledChain::prepare(*epilogue.chain);
  if (!chain) return fused;
  switch_float(sizes.dtype, [&]<class T>() {
    auto* work = new TiledProduct<T>(product, epilogue, std::move(*chain));
    fused = {detail::Ref<kernels::Fused>::adopt(work), work->scratch_bytes()};
  });
  return fused;
}

}  // namespace retape::cpu_backend
