#pragma once

#include "retape/retape.h"

// The work that the host's tests give retape: a net with a layer on each kind of kernel.

namespace retape::testing {

struct Net : nn::Module {
  explicit Net(DType dtype = float32);
  void members(nn::Visitor& v) override;
  Tensor forward(const Tensor& images);
  Tensor loss(const data::Batch& batch);

  nn::Conv2d conv{2, 8, 3, {.padding = 1}};
  nn::BatchNorm2d batch_norm{8};
  nn::Conv2d grouped{8, 8, 3, {.padding = 1, .groups = 2}};  ///< by oneDNN, in float32
  nn::Linear widen{8, 16};
  nn::LayerNorm layer_norm{16};
  nn::Linear head{16, 4};
};

/// The same net on each call. It seeds the default generator, so no other thread may be drawing.
Net seeded_net(DType dtype = float32);

struct BatchSize {
  int64_t images;
  int64_t height;
  int64_t width;
};

inline constexpr BatchSize small = {4, 8, 8};
/// Enough for the kernels to use every thread.
inline constexpr BatchSize large = {32, 24, 24};

/// Images and labels, the same on each call.
data::Batch batch_of(BatchSize size, DType dtype = float32);

Tensor train_step(Net& net, optim::Optimizer& optimizer, const data::Batch& batch);

/// Takes a few steps, and returns the parameters as one vector.
Tensor train(Net& net, BatchSize size);
Tensor train_seeded_net(BatchSize size, DType dtype = float32);

/// Whether a product that only OpenBLAS computes is right, and one that suits oneDNN.
bool multiplies_in_openblas(int64_t rows = 96);
bool convolves_in_onednn(int64_t height = 16, int64_t width = 16);

/// Whether both of those are right, and a step lowers the loss in float32 and float64.
bool learns();

}  // namespace retape::testing
