#pragma once

#include "arguments.h"

namespace retape::gpu {

/// The input is contiguous, and seen as (samples, channels, positions). A set is `width` channels,
/// of one sample or, with a `set_step` of 0, of all. What is not needed or not there is null.
struct NormArguments {
  void* result;  ///< the output, the input's gradient, or the sums for the parameters' gradients
  const void* input;
  const void* grad;
  const void* weight;
  const void* bias;
  void* mean;
  void* inverse_std;
  void* variance;
  Int64 samples;
  Int64 channels;
  Int64 positions;
  Int64 width;
  Int64 set_step;  ///< from one sample's first set to the next one's
  double eps;
};

}  // namespace retape::gpu
