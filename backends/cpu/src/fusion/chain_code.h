#pragma once

#include <optional>
#include <vector>

#include "kernels/cast.h"
#include "loops/tables.h"
#include "retape/kernels/chain.h"

namespace retape::cpu_backend {

/// The loops that compute one tile of a chain. A tile is a part of a row of the walk, or some whole
/// rows that are neighbours along dim 1.
struct ChainCode {
  static constexpr int64_t scratch_bytes = 32768;

  /// Where a loop finds the elements of a tile. Strides are in bytes.
  struct Place {
    enum class Kind : uint8_t { scratch, constant, operand };

    Kind kind;
    int index;  ///< of an operand; otherwise an offset in bytes
    int64_t stride;
    int64_t row_stride;
  };

  /// How many runs a tile takes.
  enum class Runs : uint8_t { one, rows, columns };

  /// Exactly one of `map` and `cast` is set.
  struct Call {
    decltype(MapLoop::run) map = nullptr;
    CastLoop cast = nullptr;
    uint8_t places = 0;  ///< how many it takes from the list, the first for its result
    Runs runs = Runs::one;
    int count = 0;  ///< if this is not 0, a cast repeats one element so often
  };

  struct alignas(max_vector_bytes) Vector {
    std::byte bytes[max_vector_bytes];
  };

  Shape sizes;  ///< at least two, the innermost first
  int64_t numel;
  int64_t tile_elements;
  std::vector<Call> calls;
  std::vector<Place> places;
  std::vector<Vector> constants;
  std::vector<int64_t> outer_strides;  ///< of each operand, along the dims from 2 on
};

/// Empty if the tiles would be too small to be worthwhile.
std::optional<ChainCode> chain_code_for(const kernels::Chain& chain);

}  // namespace retape::cpu_backend
