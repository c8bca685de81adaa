#pragma once

// Where pooling's windows lie, written once for all backends. It includes nothing, so that a device
// compiler can take it as it is.

namespace retape::pooling {

using Position = decltype(static_cast<char*>(nullptr) - static_cast<char*>(nullptr));

/// The windows along one dim. Those of size 0 are adaptive: of m over n elements, window i reaches
/// from i * n / m, rounded down, to (i + 1) * n / m, rounded up.
struct Axis {
  Position input;   ///< how many elements there are
  Position output;  ///< how many windows
  Position size;
  Position stride;
  Position padding;
  Position dilation;
};

/// The part of a window that lies in the input.
struct Span {
  Position first;
  Position end;
  Position counted;  ///< its factor of an average's divisor
};

/// Window `i`. Even if the padding counts in the divisor, what hangs over the padding does not.
constexpr Span span_of(const Axis& axis, Position i, bool counts_padding = false) {
  if (axis.size == 0) {
    const Position first = i * axis.input / axis.output;
    const Position end = ((i + 1) * axis.input + axis.output - 1) / axis.output;
    return {first, end, end - first};
  }
  const Position start = i * axis.stride - axis.padding;
  const Position reach = start + (axis.size - 1) * axis.dilation + 1;
  const Position skipped = start < 0 ? (axis.dilation - 1 - start) / axis.dilation : 0;
  const Position first = start + skipped * axis.dilation;
  const Position end = reach < axis.input ? reach : axis.input;
  const Position padded_end = reach < axis.input + axis.padding ? reach : axis.input + axis.padding;
  return {first, end, counts_padding ? padded_end - start : end - first};
}

}  // namespace retape::pooling
