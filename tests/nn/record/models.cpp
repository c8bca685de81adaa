// The models of tests/python/beside_pytorch/models.py.

#include "record.h"
#include "retape/nn/conv.h"
#include "retape/nn/embedding.h"
#include "retape/nn/pooling.h"
#include "retape/nn/recurrent.h"
#include "retape/nn/sequential.h"
#include "retape/nn/shaping.h"
#include "retape/nn/transformer.h"
#include "retape/tensor.h"

namespace retape::testing {
namespace {

constexpr int64_t classes = 7;

nn::Sequential conv_and_norm(int64_t in, int64_t out, int64_t kernel, int64_t stride) {
  return nn::Sequential(
      nn::Conv2d(in, out, kernel, {.stride = stride, .padding = kernel / 2, .bias = false}),
      nn::BatchNorm2d(out));
}

struct Block : nn::Module {
  Block(int64_t in, int64_t out, int64_t stride)
      : first(conv_and_norm(in, out, 3, stride)),
        second(conv_and_norm(out, out, 3, 1)),
        shortcut(stride > 1 ? conv_and_norm(in, out, 1, stride) : nn::Sequential()) {}

  void members(nn::Visitor& v) override {
    v("first", first);
    v("second", second);
    v("shortcut", shortcut);
  }
  Tensor forward(const Tensor& x) const { return relu(second(relu(first(x))) + shortcut(x)); }

  nn::Sequential first;
  nn::Sequential second;
  nn::Sequential shortcut;
};

struct Transformer : nn::Module {
  Transformer() { head.weight = tokens.weight; }

  void members(nn::Visitor& v) override {
    v("tokens", tokens);
    v("positions", positions);
    v("encoder", encoder);
    v("head", head);
  }
  Tensor forward(const Tensor& x) const {
    return head(encoder(tokens(x) + positions, {.is_causal = true}));
  }

  nn::Embedding tokens{classes, 16};
  Tensor positions = randn({6, 16}, {.requires_grad = true});
  nn::TransformerEncoder encoder{nn::TransformerEncoderLayer(16, 4,
                                                             {.dim_feedforward = 32,
                                                              .dropout = 0,
                                                              .activation = "gelu",
                                                              .batch_first = true,
                                                              .norm_first = true}),
                                 2, nn::LayerNorm(16)};
  nn::Linear head{16, classes};
};

struct Tagger : nn::Module {
  void members(nn::Visitor& v) override {
    v("tokens", tokens);
    v("lstm", lstm);
    v("head", head);
  }
  Tensor forward(const Tensor& x) const { return head(lstm(tokens(x)).output); }

  nn::Embedding tokens{classes, 8};
  nn::LSTM lstm{8, 12, {.num_layers = 2, .batch_first = true, .bidirectional = true}};
  nn::Linear head{24, classes};
};

template <class Model>
void train(Recorder& record, const char* name, Model model, const Tensor& inputs,
           const Tensor& targets) {
  record.training(name, model, [&](const Tensor& x) { return model.forward(x); }, inputs, targets);
}

}  // namespace

void record_models(Recorder& record) {
  // Five batches of eight, which come round ten times.
  const Tensor labels = randint(0, classes, {5, 8});
  train(record, "mlp",
        nn::Sequential(nn::Linear(10, 32), nn::ReLU(), nn::Linear(32, 16), nn::Tanh(),
                       nn::Linear(16, classes)),
        randn({5, 8, 10}), labels);
  train(record, "resnet",
        nn::Sequential(conv_and_norm(3, 4, 3, 1), nn::ReLU({.inplace = true}), nn::MaxPool2d(2),
                       Block(4, 4, 1), Block(4, 8, 2), nn::AdaptiveAvgPool2d(1), nn::Flatten(),
                       nn::Linear(8, classes)),
        randn({5, 8, 3, 12, 12}), labels);

  const Tensor text = randint(0, classes, {5, 8, 6});
  train(record, "transformer", Transformer(), text, text.cumsum(-1).remainder(classes));
  train(record, "lstm", Tagger(), text, text.roll(1, -1));
}

}  // namespace retape::testing
