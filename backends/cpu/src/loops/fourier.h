#pragma once

#include <cstddef>
#include <cstdint>

// Fourier transforms for one thread. All numbers are complex, with their two parts side by side.

namespace retape::cpu_backend {

/// A butterfly takes time for each point in proportion to its radix. Beyond this prime, Bluestein's
/// method is quicker.
inline constexpr int64_t largest_radix = 127;

/// One step of decimation in frequency, which turns each block of `radix * span` points into
/// `radix` blocks of `span` points.
struct FourierStage {
  int64_t radix;  ///< 2, 4, 8 or an odd prime
  int64_t span;
  const std::byte* roots;     ///< the `radix` roots of unity
  const std::byte* twiddles;  ///< `radix - 1` for each place in the span
};

/// Lines of points, with both steps counted in complex numbers. One of the steps is 1.
struct FourierLines {
  std::byte* data;
  int64_t line_step;
  int64_t point_step;
};

/// Rows of complex numbers. A real row of even length counts as half as many of those.
struct FourierRows {
  std::byte* data;
  int64_t bytes_apart;

  [[gnu::always_inline]] std::byte* operator[](int64_t row) const {
    return data + row * bytes_apart;
  }
};

struct FourierJob {
  const FourierStage* stages;
  int64_t length;
  /// Where the stages leave each term of the forward transform, and then term 0 again.
  const int32_t* places;
  FourierLines out;  ///< it may be `in`, if the points of a line are adjacent
  FourierLines in;
  int64_t count;
  bool inverse;
  double scale;
  void* work;  ///< two vectors for each point
};

struct FourierLoops {
  /// Each lane of a vector takes one line.
  void (*transform)(const FourierJob& job);

  /// Multiplies by the factors or by their conjugates. `out` may be `in`.
  void (*multiply)(void* out, const void* in, const void* factors, int64_t count, bool conjugate);

  /// Turns the transform of `2 * half` real numbers, taken as `half` complex ones, into their own
  /// `half + 1` terms, or back. Factor k is (1 - i exp(-pi i k / half)) / 2. `out` may be `in`.
  void (*untangle)(FourierRows out, FourierRows in, int64_t count, const void* factors,
                   int64_t half, bool inverse);
};

}  // namespace retape::cpu_backend
