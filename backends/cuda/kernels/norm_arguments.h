#pragma once

#include "arguments.h"
#include "retape/ranges/norm_units.h"

namespace retape::gpu {

/// What is done over each channel. The last is the part of layer and group norm's backward that
/// gives the parameters' gradients.
enum ChannelJob : int { batch_forward, batch_backward, parameter_sums };

/// What a launch does, in this order. A channel that one team can take needs one launch.
struct ChannelPhases {
  enum Source : int { nothing, elements, partials };

  Source sums;
  bool finishes;  ///< the sums are whole, and are not written as partials
  bool applies;
};

/// What is known of some of a channel's elements. Those of two pieces add up.
struct ChannelSums {
  double first;
  double second;
};

/// The input is contiguous, and seen as (samples, channels, positions). A set is `width` channels,
/// of one sample or, with a `set_step` of 0, of all. What is not needed or not there is null.
struct NormArguments {
  /// Whether a mean is far enough from zero for its rest to show in a result, and be worth a load.
  template <class T>
  static bool rest_shows(T mean, T inverse_std) {
    return mean * inverse_std > 2 || mean * inverse_std < -2;
  }

  /// From a set's saved statistics.
  template <class T>
  ranges::Standardizer<T> standardizer(Int64 set) const {
    const T centre = mean ? static_cast<const T*>(mean)[set] : 0;
    const T factor = static_cast<const T*>(inverse_std)[set];
    const bool has_rest = mean_rest && rest_shows(centre, factor);
    return {centre, has_rest ? static_cast<const T*>(mean_rest)[set] : 0, factor};
  }

  void* result;  ///< the output or the input's gradient
  const void* input;
  const void* grad;
  const void* weight;
  const void* bias;
  void* mean;
  void* mean_rest;
  void* inverse_std;
  void* variance;
  Int64 samples;
  Int64 channels;
  Divisor positions;
  Int64 width;
  Int64 set_step;  ///< from one sample's first set to the next one's
  double eps;
  double root_eps;  ///< which float32 may hold where it cannot hold eps

  // The rest is for the jobs over each channel.
  void* weight_grad;
  void* bias_grad;
  ChannelSums* partials;  ///< (channels, pieces)
  Int64 pieces;
  Divisor packets;  ///< in one sample of one channel
  ChannelPhases phases;
  bool given;  ///< the statistics are constants
};

}  // namespace retape::gpu
