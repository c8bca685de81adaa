#include "record.h"
#include "retape/nn/activation.h"
#include "retape/nn/conv.h"
#include "retape/nn/dropout.h"
#include "retape/nn/embedding.h"
#include "retape/nn/linear.h"
#include "retape/nn/loss.h"
#include "retape/nn/normalization.h"
#include "retape/nn/pooling.h"
#include "retape/nn/resample.h"
#include "retape/nn/shaping.h"
#include "retape/tensor.h"

namespace retape::testing {
namespace {

const Shape image{2, 4, 7, 6};
const Shape volume{2, 4, 3, 2, 4};

template <class M>
void record_pair(Recorder& record, const char* spelling, M layer, FunctionRef<Tensors()> inputs) {
  record.layer(spelling, layer, "m(*x)", inputs,
               [&](const Tensors& x) { return Tensors{layer(x[0], x[1])}; });
}

void record_activations(Recorder& record) {
  record("ReLU()", nn::ReLU());
  record("ReLU6()", nn::ReLU6());
  record("SELU()", nn::SELU());
  record("SiLU()", nn::SiLU());
  record("Mish()", nn::Mish());
  record("Hardswish()", nn::Hardswish());
  record("Hardsigmoid()", nn::Hardsigmoid());
  record("LeakyReLU()", nn::LeakyReLU());
  record("ELU()", nn::ELU());
  record("Hardtanh()", nn::Hardtanh());
  record("GELU()", nn::GELU());
  record("Softplus()", nn::Softplus());
  record("Sigmoid()", nn::Sigmoid());
  record("Tanh()", nn::Tanh());
  record("LogSigmoid()", nn::LogSigmoid());
  record("PReLU()", nn::PReLU());
  record("Identity()", nn::Identity());
  record("Flatten()", nn::Flatten());
  record("Softmax(1)", nn::Softmax(1));
  record("LogSoftmax(-1)", nn::LogSoftmax(-1));
  record("GLU(1)", nn::GLU(1));
  record("Flatten(0, 1)", nn::Flatten(0, 1));
  record("GLU()", nn::GLU(), {3, 4});
  record("ReLU(inplace=True)", nn::ReLU({.inplace = true}));
  record("ReLU6(inplace=True)", nn::ReLU6({.inplace = true}));
  record("SELU(inplace=True)", nn::SELU({.inplace = true}));
  record("SiLU(inplace=True)", nn::SiLU({.inplace = true}));
  record("Mish(inplace=True)", nn::Mish({.inplace = true}));
  record("Hardswish(inplace=True)", nn::Hardswish({.inplace = true}));
  record("Hardsigmoid(inplace=True)", nn::Hardsigmoid({.inplace = true}));
  record("LeakyReLU(0.2, True)", nn::LeakyReLU({0.2, true}));
  record("ELU(0.5, True)", nn::ELU({0.5, true}));
  record("Hardtanh(-2.0, 0.5, True)", nn::Hardtanh({-2, 0.5, true}));
  record("GELU('tanh')", nn::GELU({GeluApproximation::tanh}));
  record("Softplus(2.0, 3.0)", nn::Softplus({2, 3}));
  record("PReLU(4, 0.1)", nn::PReLU(4, {.init = 0.1}));
  record("Unflatten(1, (2, 2))", nn::Unflatten(1, {2, 2}));
  // Only these two probabilities leave nothing to chance.
  record("Dropout(0.0)", nn::Dropout(0));
  record("Dropout(1.0, True)", nn::Dropout(1, {.inplace = true}));
  record("Dropout2d(1.0)", nn::Dropout2d(1), image);
}

void record_weighted(Recorder& record) {
  record("Linear(5, 3)", nn::Linear(5, 3));
  record("Linear(5, 3, False)", nn::Linear(5, 3, {.bias = false}));
  record("Conv1d(4, 3, 2)", nn::Conv1d(4, 3, 2));
  record("Conv1d(4, 3, 4, padding='same', padding_mode='circular')",
         nn::Conv1d(4, 3, 4, {.padding = "same", .padding_mode = PadMode::circular}));
  record("Conv2d(4, 6, (3, 2), (2, 1), (1, 2), (1, 2), 2, False)",
         nn::Conv2d(4, 6, {3, 2}, {{2, 1}, {1, 2}, {1, 2}, 2, false}), image);
  record("Conv2d(4, 2, 3, padding='same', dilation=2)",
         nn::Conv2d(4, 2, 3, {.padding = "same", .dilation = 2}), {4, 7, 6});
  record("Conv2d(4, 2, 3, 2, (2, 1), padding_mode='reflect')",
         nn::Conv2d(4, 2, 3, {.stride = 2, .padding = {2, 1}, .padding_mode = PadMode::reflect}),
         image);
  record("Conv2d(4, 2, (2, 3), 1, 'same', (3, 2), padding_mode='replicate')",
         nn::Conv2d(4, 2, {2, 3}, {1, "same", {3, 2}, 1, true, PadMode::replicate}), image);
  record("Conv3d(4, 2, (1, 2, 3), padding=1)", nn::Conv3d(4, 2, {1, 2, 3}, {.padding = 1}), volume);
  record("ConvTranspose1d(4, 3, 2)", nn::ConvTranspose1d(4, 3, 2));
  record("ConvTranspose2d(4, 6, 3, (2, 3), 1, (1, 2), 2, False, (2, 1))",
         nn::ConvTranspose2d(4, 6, 3, {{2, 3}, 1, {1, 2}, 2, false, {2, 1}}), image);

  nn::ConvTranspose2d up(4, 2, 3, {.stride = 3, .padding = 1});
  record.layer(
      "ConvTranspose2d(4, 2, 3, 3, 1)", up, "m(x[0], (21, 17))",
      [] { return Tensors{randn(image)}; },
      [&](const Tensors& x) { return Tensors{up(x[0], {21, 17})}; });

  const auto lookup = [&](const char* spelling, nn::Embedding table) {
    record.layer(
        spelling, table, "m(x[0])", [] { return Tensors{tensor({{0, 4, 1}, {4, 1, 1}})}; },
        [&](const Tensors& x) { return Tensors{table(x[0])}; });
  };
  lookup("Embedding(5, 3)", nn::Embedding(5, 3));
  lookup("Embedding(5, 3, -1, 1.5, 1.0, True)", nn::Embedding(5, 3, {-1, 1.5, 1, true}));
}

void record_resampling(Recorder& record) {
  record("MaxPool1d(2)", nn::MaxPool1d(2));
  record("AvgPool1d(2)", nn::AvgPool1d(2));
  record("AvgPool1d(3, 2, 1, True, False)", nn::AvgPool1d(3, {2, 1, true, false}));
  record("MaxPool2d(2)", nn::MaxPool2d(2), image);
  record("AvgPool2d(2)", nn::AvgPool2d(2), image);
  record("MaxPool2d((3, 2), 2, 1, (1, 2), ceil_mode=True)",
         nn::MaxPool2d({3, 2}, {2, 1, {1, 2}, true}), image);
  record("AvgPool2d(3, (2, 1), 1, True, False, 5)", nn::AvgPool2d(3, {{2, 1}, 1, true, false, 5}),
         image);
  record("AdaptiveAvgPool2d((3, 4))", nn::AdaptiveAvgPool2d({3, 4}), image);
  record("ConstantPad1d((2, 1), 1.5)", nn::ConstantPad1d({2, 1}, 1.5));
  record("ConstantPad2d((1, 0, 3, 2), 1.5)", nn::ConstantPad2d({1, 0, 3, 2}, 1.5), image);
  record("ConstantPad3d(1, 1.5)", nn::ConstantPad3d(1, 1.5), volume);
  record("ZeroPad1d((2, 1))", nn::ZeroPad1d({2, 1}));
  record("ZeroPad2d((1, 0, 3, 2))", nn::ZeroPad2d({1, 0, 3, 2}), image);
  record("ZeroPad3d(1)", nn::ZeroPad3d(1), volume);
  record("ReflectionPad1d((2, 1))", nn::ReflectionPad1d({2, 1}));
  record("ReflectionPad2d((1, 0, 3, 2))", nn::ReflectionPad2d({1, 0, 3, 2}), image);
  record("ReflectionPad3d(1)", nn::ReflectionPad3d(1), volume);
  record("ReplicationPad1d((2, 1))", nn::ReplicationPad1d({2, 1}));
  record("ReplicationPad2d((1, 0, 3, 2))", nn::ReplicationPad2d({1, 0, 3, 2}), image);
  record("ReplicationPad3d(1)", nn::ReplicationPad3d(1), volume);
  record("CircularPad1d((2, 1))", nn::CircularPad1d({2, 1}));
  record("CircularPad2d((1, 0, 3, 2))", nn::CircularPad2d({1, 0, 3, 2}), image);
  record("CircularPad3d(1)", nn::CircularPad3d(1), volume);
  record("Upsample(scale_factor=2)", nn::Upsample({.scale_factor = {2}}), image);
  record("Upsample(8, mode='linear')", nn::Upsample({.size = 8, .mode = InterpolateMode::linear}));
  record("Upsample(None, (1.5, 0.7), 'bilinear', True, True)",
         nn::Upsample({{}, {1.5, 0.7}, InterpolateMode::bilinear, true, true}), image);
}

void record_norms(Recorder& record) {
  record("BatchNorm1d(4)", nn::BatchNorm1d(4));
  record("InstanceNorm1d(4)", nn::InstanceNorm1d(4));
  record("LayerNorm(5)", nn::LayerNorm(5));
  record("GroupNorm(2, 4)", nn::GroupNorm(2, 4));
  record("RMSNorm(5)", nn::RMSNorm(5));
  record("BatchNorm1d(4, affine=False)", nn::BatchNorm1d(4, {.affine = false}), {3, 4});
  record("BatchNorm2d(4, 0.01, None)", nn::BatchNorm2d(4, {0.01, std::nullopt}), image);
  record("BatchNorm2d(4, track_running_stats=False)",
         nn::BatchNorm2d(4, {.track_running_stats = false}), image);
  record("BatchNorm3d(4, momentum=0.4, bias=False)",
         nn::BatchNorm3d(4, {.momentum = 0.4, .bias = false}), volume);
  record("InstanceNorm2d(4, 0.01, 0.3, True, True)", nn::InstanceNorm2d(4, {0.01, 0.3, true, true}),
         image);
  record("InstanceNorm3d(2, affine=True, bias=False)",
         nn::InstanceNorm3d(2, {.affine = true, .bias = false}), {2, 3, 2, 3});
  record("LayerNorm((4, 5), 0.1, bias=False)", nn::LayerNorm({4, 5}, {.eps = 0.1, .bias = false}));
  record("LayerNorm(5, elementwise_affine=False)", nn::LayerNorm(5, {.elementwise_affine = false}));
  record("GroupNorm(4, 4, 0.1, False)", nn::GroupNorm(4, 4, {0.1, false}), image);
  record("RMSNorm((4, 5), 0.1, False)", nn::RMSNorm({4, 5}, {0.1, false}));
}

void record_losses(Recorder& record) {
  const auto classes = [] { return Tensors{randn({4, 3}), tensor({2, 0, 1, 2})}; };
  const auto probabilities = [] { return Tensors{rand({4, 3}), rand({4, 3})}; };
  const Tensor w = tensor({0.5, 1.0, 2.0});
  record_pair(record, "CrossEntropyLoss()", nn::CrossEntropyLoss(), classes);
  record_pair(record, "NLLLoss()", nn::NLLLoss(), classes);
  record_pair(record, "MSELoss()", nn::MSELoss(), probabilities);
  record_pair(record, "L1Loss()", nn::L1Loss(), probabilities);
  record_pair(record, "SmoothL1Loss()", nn::SmoothL1Loss(), probabilities);
  record_pair(record, "HuberLoss()", nn::HuberLoss(), probabilities);
  record_pair(record, "BCELoss()", nn::BCELoss(), probabilities);
  record_pair(record, "BCEWithLogitsLoss()", nn::BCEWithLogitsLoss(), probabilities);
  record_pair(record, "CosineSimilarity()", nn::CosineSimilarity(), probabilities);
  record_pair(record, "CrossEntropyLoss(w, ignore_index=0, reduction='sum', label_smoothing=0.1)",
              nn::CrossEntropyLoss({w, 0, Reduction::sum, 0.1}), classes);
  record_pair(record, "NLLLoss(w, ignore_index=2, reduction='none')",
              nn::NLLLoss({w, 2, Reduction::none}), classes);
  record_pair(record, "MSELoss(reduction='sum')", nn::MSELoss({Reduction::sum}), probabilities);
  record_pair(record, "L1Loss(reduction='none')", nn::L1Loss({Reduction::none}), probabilities);
  record_pair(record, "SmoothL1Loss(reduction='sum', beta=0.3)",
              nn::SmoothL1Loss({Reduction::sum, 0.3}), probabilities);
  record_pair(record, "HuberLoss('none', 0.3)", nn::HuberLoss({Reduction::none, 0.3}),
              probabilities);
  record_pair(record, "BCELoss(w, reduction='sum')", nn::BCELoss({w, Reduction::sum}),
              probabilities);
  record_pair(record, "BCEWithLogitsLoss(w, reduction='none', pos_weight=w + 1)",
              nn::BCEWithLogitsLoss({w, Reduction::none, w + 1}), probabilities);
  record_pair(record, "KLDivLoss(reduction='batchmean')", nn::KLDivLoss({Reduction::batchmean}),
              probabilities);
  record_pair(record, "KLDivLoss(reduction='sum', log_target=True)",
              nn::KLDivLoss({Reduction::sum, true}), probabilities);
  record_pair(record, "CosineSimilarity(0, 1.2)", nn::CosineSimilarity(0, {1.2}), probabilities);
}

}  // namespace

void record_layers(Recorder& record) {
  record_activations(record);
  record_weighted(record);
  record_resampling(record);
  record_norms(record);
  record_losses(record);
}

}  // namespace retape::testing
