#include "fusion/chain.h"

#include <algorithm>

#include "fusion/fusion.h"
#include "kernels/walk.h"
#include "retape/core/threads.h"

namespace retape::cpu_backend {
namespace {

class ChainTile {
 public:
  using Place = ChainCode::Place;

  ChainTile(const ChainCode& code, std::byte* const* operands, std::byte* scratch)
      : code_(code),
        operands_(operands),
        areas_{scratch, reinterpret_cast<std::byte*>(
                            const_cast<ChainCode::Vector*>(code.constants.data()))} {}

  /// Becomes the largest tile that starts at `begin`, and returns its number of elements.
  int64_t place(int64_t begin, int64_t end) {
    const int64_t width = code_.sizes[0];
    const int64_t most = std::min(end - begin, code_.tile_elements);
    // Small chains have one tile, for which a division would take as long as a loop.
    if (begin == 0) {
      column_ = row_ = plane_ = 0;
    } else {
      column_ = begin % width;
      row_ = begin / width % code_.sizes[1];
      plane_ = begin / width / code_.sizes[1];
    }
    columns_ = std::min(width - column_, most);
    rows_ = code_.sizes[1] - row_;
    if (columns_ < width) {
      rows_ = 1;
    } else if (rows_ * width > most) {
      rows_ = most / width;
    }
    return rows_ * columns_;
  }

  /// The first tile starts where the operands do, which spares tiny chains most of their time.
  template <bool IsFirst>
  void compute() const {
    const Place* places = code_.places.data();
    const int64_t count = rows_ * columns_;
    for (const ChainCode::Call& call : code_.calls) {
      if (!call.map) {
        cast(call, places[0], places[1]);
      } else if (call.runs != ChainCode::Runs::one) {
        map_rows(call, places);
      } else {
        MapOperand inputs[Plan::max_operands];
        inputs[1] = input<IsFirst>(places[1]);
        if (call.places > 2) inputs[2] = input<IsFirst>(places[2]);
        for (int i = 3; i < call.places; ++i) inputs[i] = input<IsFirst>(places[i]);
        call.map(address<IsFirst>(places[0]), inputs + 1, count);
      }
      places += call.places;
    }
  }

 private:
  template <bool IsFirst = false>
  [[gnu::always_inline]] std::byte* address(const Place& place) const {
    if (place.kind != Place::Kind::operand) {
      return areas_[static_cast<int>(place.kind)] + place.index;
    }
    if (IsFirst) return operands_[place.index];
    std::byte* data = operands_[place.index] + column_ * place.stride + row_ * place.row_stride;
    return plane_ == 0 ? data : data + plane_offset(place.index);
  }

  template <bool IsFirst = false>
  [[gnu::always_inline]] MapOperand input(const Place& place) const {
    return {address<IsFirst>(place), place.stride != 0};
  }

  [[gnu::noinline]] int64_t plane_offset(int operand) const {
    const int64_t outer_dims = code_.sizes.size() - 2;
    const int64_t* stride = &code_.outer_strides[operand * outer_dims];
    int64_t rest = plane_;
    int64_t offset = 0;
    for (int64_t d = 0; d + 1 < outer_dims; rest /= code_.sizes[2 + d++]) {
      offset += rest % code_.sizes[2 + d] * *stride++;
    }
    return offset + rest * *stride;
  }

  [[gnu::noinline]] void map_rows(const ChainCode::Call& call, const Place* places) const {
    MapOperand inputs[Plan::max_operands];
    for (int i = 1; i < call.places; ++i) inputs[i] = input(places[i]);
    std::byte* out = address(places[0]);
    for (int64_t row = 0; row < rows_; ++row) {
      for (int i = 1; row > 0 && i < call.places; ++i) {
        inputs[i].data = static_cast<const std::byte*>(inputs[i].data) + places[i].row_stride;
      }
      call.map(out + row * places[0].row_stride, inputs + 1, columns_);
    }
  }

  [[gnu::noinline]] void cast(const ChainCode::Call& call, const Place& to,
                              const Place& from) const {
    std::byte* out = address(to);
    const std::byte* in = address(from);
    if (call.runs == ChainCode::Runs::one || rows_ == 1) {
      call.cast(out, to.stride, in, from.stride, call.count != 0 ? call.count : rows_ * columns_);
    } else if (call.runs == ChainCode::Runs::rows) {
      for (int64_t i = 0; i < rows_; ++i) {
        call.cast(out + i * to.row_stride, to.stride, in + i * from.row_stride, from.stride,
                  columns_);
      }
    } else {
      for (int64_t i = 0; i < columns_; ++i) {
        call.cast(out + i * to.stride, to.row_stride, in + i * from.stride, from.row_stride, rows_);
      }
    }
  }

  const ChainCode& code_;
  std::byte* const* operands_;
  std::byte* areas_[2];  ///< the scratch memory and the constants
  int64_t column_ = 0;
  int64_t row_ = 0;
  int64_t plane_ = 0;  ///< counts along the dims from 2 on
  int64_t columns_ = 0;
  int64_t rows_ = 0;
};

class FusedChain final : public kernels::Fused {
 public:
  explicit FusedChain(TiledChain chain) : chain_(std::move(chain)) {}
  void run(std::byte* const* operands) const override { chain_.run(operands); }

 private:
  TiledChain chain_;
};

}  // namespace

std::optional<TiledChain> TiledChain::prepare(const kernels::Chain& chain) {
  std::optional<ChainCode> code = chain_code_for(chain);
  if (!code) return {};
  return TiledChain(std::move(*code));
}

void TiledChain::run(std::byte* const* operands, int64_t begin, int64_t end) const {
  alignas(max_vector_bytes) std::byte scratch[ChainCode::scratch_bytes];
  for (ChainTile tile(code_, operands, scratch); begin < end;) {
    const int64_t count = tile.place(begin, end);
    begin == 0 ? tile.compute<true>() : tile.compute<false>();
    begin += count;
  }
}

void TiledChain::run(std::byte* const* operands) const {
  // Threads get whole rows, or whole cache lines of long ones.
  const int64_t unit = code_.sizes[0] <= code_.tile_elements ? code_.sizes[0] : max_vector_bytes;
  const int64_t work = std::ssize(code_.calls);
  if (code_.numel * work < 2 * parallel_grain || code_.numel <= code_.tile_elements) {
    return run(operands, 0, code_.numel);
  }
  parallel_for((code_.numel + unit - 1) / unit, grain_for(unit * work),
               [&](int64_t begin, int64_t end) {
                 run(operands, begin * unit, std::min(end * unit, code_.numel));
               });
}

detail::Ref<kernels::Fused> prepare_chain(const kernels::Chain& chain) {
  std::optional<TiledChain> tiled = TiledChain::prepare(chain);
  if (!tiled) return {};
  return detail::Ref<kernels::Fused>::adopt(new FusedChain(std::move(*tiled)));
}

}  // namespace retape::cpu_backend
