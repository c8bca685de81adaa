#include "record.h"
#include "retape/nn/conv.h"
#include "retape/nn/linear.h"
#include "retape/nn/normalization.h"
#include "retape/nn/weight_norm.h"

namespace retape::testing {

void record_normalized_weights(Recorder& record) {
  record("utils.weight_norm(Linear(5, 3))", weight_norm(nn::Linear(5, 3)));
  record("utils.weight_norm(Linear(5, 3, False), dim=None)",
         weight_norm(nn::Linear(5, 3, {false}), {.dim = std::nullopt}));
  record("utils.weight_norm(Conv1d(4, 2, 3), dim=1)", weight_norm(nn::Conv1d(4, 2, 3), {1}));
  record("utils.weight_norm(ConvTranspose1d(4, 2, 3), dim=2)",
         weight_norm(nn::ConvTranspose1d(4, 2, 3), {2}));
  record("utils.weight_norm(LayerNorm(5))", weight_norm(nn::LayerNorm(5)));

  record("utils.spectral_norm(Linear(5, 3))", spectral_norm(nn::Linear(5, 3)));
  record("utils.spectral_norm(Conv2d(2, 3, 2), n_power_iterations=3, dim=1)",
         spectral_norm(nn::Conv2d(2, 3, 2), {.n_power_iterations = 3, .dim = 1}));
  record("utils.spectral_norm(ConvTranspose1d(4, 2, 3))",
         spectral_norm(nn::ConvTranspose1d(4, 2, 3)));
}

}  // namespace retape::testing
