// What layers add to their ops. tests/nn/record holds every layer's numbers to PyTorch's.

#include "retape/nn/conv.h"
#include "retape/nn/dropout.h"
#include "retape/nn/embedding.h"
#include "retape/nn/loss.h"
#include "retape/nn/normalization.h"
#include "retape/nn/pooling.h"
#include "retape/nn/resample.h"
#include "retape/nn/sequential.h"
#include "retape/nn/shaping.h"
#include "support/check.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;

TEST_CASE("BatchNorm normalises with the biased variance and tracks the unbiased one") {
  nn::BatchNorm1d norm(1, {.momentum = 0.25});
  const Tensor x = tensor({{2.0}, {6.0}});
  CHECK_CLOSE(norm(x), tensor({{-0.99999875}, {0.99999875}}));
  CHECK(values(norm.running_mean) == Values{1});
  CHECK(values(norm.running_var) == Values{2.75});

  norm.eval();
  CHECK_CLOSE(norm(x), tensor({{0.6030216}, {3.0151081}}));
  CHECK_SAME(norm.num_batches_tracked, tensor(1));
  norm.reset_parameters();
  CHECK(values(norm.running_var) == Values{1});
  CHECK_SAME(norm.num_batches_tracked, tensor(0));
}

TEST_CASE("without momentum, BatchNorm averages the batches that it took") {
  const nn::BatchNorm1d norm(1, {.momentum = std::nullopt});
  norm(tensor({{1.0}, {3.0}}));
  CHECK_THROWS_AS(norm(ones({2, 3})), Error);
  CHECK_ERROR(ShapeError, "BatchNorm1d: expected 2 or 3 dims", norm(ones({2, 1, 1, 1})));
  norm(tensor({{5.0}, {7.0}}));
  CHECK(values(norm.running_mean) == Values{4});
  CHECK_SAME(norm.num_batches_tracked, tensor(2));
}

TEST_CASE("a norm without statistics uses its input's in eval mode too") {
  nn::Sequential norms(nn::BatchNorm2d(2, {.track_running_stats = false}), nn::InstanceNorm2d(2));
  const Tensor x = randn({3, 2, 2, 2});
  const Tensor trained = norms(x);
  norms.eval();
  CHECK_SAME(norms(x), trained);
  CHECK(norms.buffers().empty());
  CHECK_CLOSE(nn::InstanceNorm2d(2)(x[1]), instance_norm(x)[1]);
}

TEST_CASE("a layer that is used twice before backward gets both gradients") {
  const nn::BatchNorm1d norm(2);
  (norm(randn({3, 2})).sum() + norm(randn({4, 2})).sum()).backward();
  CHECK(values(norm.bias.grad()) == Values{7, 7});
}

TEST_CASE("dropout acts in training alone") {
  manual_seed(0);
  nn::Sequential net(nn::Dropout(0.75), nn::Dropout2d(0.5));
  const Tensor x = ones({1, 40, 8, 8});
  CHECK(values(net(x).unique().values) == Values{0, 8});
  CHECK(values(net(x).any({2, 3}).unique().values) == Values{0, 1});
  net.eval();
  CHECK_SAME(net(x), x);
}

TEST_CASE("an Embedding's padding row starts as zeros and gets no gradient") {
  const nn::Embedding table(3, 2, {.padding_idx = -2});
  CHECK(values(table.weight.count_nonzero(1)) == Values{2, 0, 2});
  table(tensor({0, 1, 0})).sum().backward();
  CHECK(values(table.weight.grad()) == Values{2, 2, 0, 0, 0, 0});
}

TEST_CASE("a convolution pads in its mode, with the odd element last") {
  const auto sums = [](PadMode mode) {
    const nn::Conv1d conv(1, 1, 4, {.padding = "same", .bias = false, .padding_mode = mode});
    conv.weight.detach().fill_(1);
    return values(conv(tensor({{1.0, 10.0, 100.0}})));
  };
  CHECK(sums(PadMode::constant) == Values{111, 111, 110});
  CHECK(sums(PadMode::reflect) == Values{121, 121, 121});
  CHECK(sums(PadMode::replicate) == Values{112, 211, 310});
  CHECK(sums(PadMode::circular) == Values{211, 112, 121});
}

TEST_CASE("a transposed convolution can be told the size of its result") {
  const nn::ConvTranspose2d up(2, 1, 3, {.stride = 2});
  const Tensor x = ones({1, 2, 2, 3});
  CHECK(up(x).shape() == Shape{1, 1, 5, 7});
  CHECK(up(x, {6, 7}).shape() == Shape{1, 1, 6, 7});
  CHECK(up(x, {1, 1, 5, 8}).shape() == Shape{1, 1, 5, 8});
  CHECK_ERROR(ValueError, "7 to 8 elements, not 9", up(x, {5, 9}));
  CHECK_ERROR(ShapeError, "output_size", up(x, 5));
}

TEST_CASE("a layer's options are members that can be changed") {
  nn::Sequential net(nn::ZeroPad1d({1, 0}), nn::MaxPool1d(2), nn::LeakyReLU(), nn::Flatten(0));
  net.at<nn::MaxPool1d>(1).stride = 1;
  net.at<nn::LeakyReLU>(2).negative_slope = 0.5;
  CHECK(values(net(tensor({{-4.0, -2.0, 3.0}}))) == Values{0, -1, 3});
}

TEST_CASE("calling a layer runs the forward of a class derived from it") {
  struct Causal : nn::Conv1d {
    using nn::Conv1d::Conv1d;
    Tensor forward(const Tensor& x) const override { return nn::Conv1d::forward(pad(x, {2, 0})); }
  };
  CHECK(Causal(1, 1, 3)(ones({1, 5})).shape() == Shape{1, 5});
}

TEST_CASE("a loss moves its weights as buffers, and leaves the caller's tensor alone") {
  const Tensor weight = tensor({1.0, 3.0});
  nn::NLLLoss loss({.weight = weight, .reduction = Reduction::sum});
  loss.to(float64);
  CHECK(weight.dtype() == float32);
  CHECK(loss.state_dict()["weight"].dtype() == float64);
  CHECK(values(loss(-ones({2, 2}, {.dtype = float64}), tensor({1, 1}))) == Values{6});
}

TEST_CASE("layers make their tensors in the dtype that they are given") {
  const nn::Sequential net(nn::BatchNorm2d(2, {.dtype = float64}), nn::PReLU(2, {.dtype = float64}),
                           nn::GroupNorm(1, 2, {.dtype = float64}),
                           nn::RMSNorm(2, {.dtype = float64}), nn::LayerNorm(2, {.dtype = float64}),
                           nn::Embedding(2, 2, {.dtype = float64}),
                           nn::ConvTranspose1d(2, 2, 1, {.dtype = float64}));
  for (const NamedTensor& entry : net.state_dict()) {
    CHECK(entry.tensor.dtype() == (entry.name.ends_with("tracked") ? int64 : float64));
  }
}

TEST_CASE("layers refuse settings that make no sense") {
  CHECK_ERROR(ValueError, "Dropout: ", nn::Dropout(1.5));
  CHECK_ERROR(ValueError, "Dropout2d: ", nn::Dropout2d(nan));
  CHECK_ERROR(IndexError, "padding_idx 3", nn::Embedding(3, 2, {.padding_idx = 3}));
  CHECK_ERROR(ShapeError, "Embedding: ", nn::Embedding(-3, 2));
  CHECK_ERROR(ShapeError, "BatchNorm2d: ", nn::BatchNorm2d(-1, {.affine = false}));
  CHECK_ERROR(ValueError, "num_groups", nn::GroupNorm(3, 4));
  CHECK_ERROR(ValueError, "num_groups", nn::GroupNorm(0, 4));
  CHECK_ERROR(ValueError, "stride of 1", nn::Conv1d(1, 1, 3, {.stride = 2, .padding = "same"}));
  CHECK_ERROR(ValueError, "ConvTranspose1d: output_padding",
              nn::ConvTranspose1d(1, 1, 3, {.output_padding = -1}));
  CHECK_ERROR(ShapeError, "InstanceNorm1d: ", nn::InstanceNorm1d(2)(ones({2})));
}

}  // namespace
}  // namespace retape
