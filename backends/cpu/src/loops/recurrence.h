#pragma once

#include <cstdint>

#include "loops/prefetch.h"
#include "loops/products.h"
#include "retape/recurrence/cells.h"

// The inner loops of recurrent layers, for one thread.

namespace retape::cpu_backend {

/// Some hidden units of some samples.
struct UnitBlock {
  int64_t first_sample;
  int64_t samples;
  int64_t first_unit;
  int64_t units;
};

using CellLoop = void (*)(const recurrence::Step& step, const UnitBlock& block);

template <class T>
struct RecurrenceLoops {
  CellLoop forward[recurrence::cell_count];
  CellLoop backward[recurrence::cell_count];

  /// Copies the product's `b` in the order in which `multiply` reads it. That takes `depth` rows of
  /// the columns, rounded up to max_vector_bytes.
  void (*pack)(const MatrixProduct<T>& product, T* packed);
  /// Reads `packed` in place of `b`, from its first columns or from its last. Neither that nor the
  /// product's extent changes a bit of an element.
  void (*multiply)(const MatrixProduct<T>& product, const T* packed, bool from_last,
                   Prefetch& prefetch);
};

}  // namespace retape::cpu_backend
