#pragma once

#include <cstdint>
#include <string_view>

#include "retape/nn/clone.h"

// What WeightNorm and SpectralNorm compute. Python's forms of them call these functions too.

namespace retape::detail {

/// Moves the weight out of a layer that is to be normalised. `caller` opens its errors.
RETAPE_API Tensor take_weight(std::string_view caller, const nn::Module& layer, Tensor& weight);

/// A copy of a layer that shares its tensors, except for the weight. A call runs on such a copy,
/// so that it changes nothing that other threads may read.
template <class L>
L with_weight(const L& layer, const Tensor& weight) {
  const StandingIn scope(layer);
  L stand_in(layer);
  stand_in.weight = weight;
  return stand_in;
}

/// The 2-norm of each slice along `dim`, in a shape that broadcasts. As in PyTorch, -1 stands for
/// the norm of the whole weight.
RETAPE_API Tensor weight_lengths(const Tensor& weight, int64_t dim);

/// The slices of `directions`, scaled to these lengths.
RETAPE_API Tensor weight_of_lengths(const Tensor& directions, const Tensor& lengths, int64_t dim);

/// The first singular vectors of a weight, as a matrix with `dim` for its rows.
struct SingularVectors {
  Tensor u;
  Tensor v;
};

struct PowerIteration {
  int64_t steps;
  double eps;
  int64_t dim;
  bool u_first =
      false;  ///< PyTorch's two forms of the norm differ in which vector they renew first
};

/// Random unit vectors to start from. Throws if the settings make no sense.
RETAPE_API SingularVectors draw_singular_vectors(const Tensor& weight,
                                                 const PowerIteration& settings);

/// Improves the vectors in place, off the tape.
RETAPE_API void iterate_power(const Tensor& weight, const SingularVectors& vectors,
                              const PowerIteration& settings);

/// The weight over the singular value that the vectors give.
RETAPE_API Tensor over_singular_value(const Tensor& weight, const SingularVectors& vectors,
                                      int64_t dim);

}  // namespace retape::detail
