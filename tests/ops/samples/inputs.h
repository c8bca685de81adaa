#pragma once

#include "ops/wild/arguments.h"

// The inputs that entries in several files use.

namespace retape::testing {

using wild::Arguments;

// ---- For samples

/// Distinct values spread over a range. None is near its middle, so that finite differences meet
/// neither a tie nor a kink at zero.
Tensor between(double low, double high, const Shape& shape);
inline Tensor reals(const Shape& shape) { return between(-2, 2, shape); }
inline Tensor positive(const Shape& shape) { return between(0.5, 2.5, shape); }
inline Tensor probabilities(const Shape& shape) { return between(0.1, 0.9, shape); }
Tensor complexes(const Shape& shape);

/// Converts 16-bit floats to float32, for an op that refuses them.
inline Tensor wide(const Tensor& x) { return x.to(detail::widened(x.dtype())); }
inline Tensor channels_last(const Tensor& x) { return x.contiguous(MemoryFormat::channels_last); }

// ---- For wild calls

inline Tensor cube(Arguments& any) { return any.reals({2, 3, 4}); }
inline Tensor rows(Arguments& any) { return any.reals({2, 4, 5}); }
inline Tensor images(Arguments& any) { return any.reals({2, 4, 5, 6}); }
inline Tensor small_images(Arguments& any) { return any.reals({2, 3, 4, 5}); }
inline Tensor per_channel(Arguments& any) { return any.or_none(any.fractions(4)); }
inline MemoryFormat memory_format(Arguments& any) { return any.choice(MemoryFormat::preserve); }
inline ReduceOptions reduce_options(Arguments& any) { return {any.flag(), any.dtype()}; }

}  // namespace retape::testing
