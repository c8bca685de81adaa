// The layers that take several operands, and the rarer activations.

#include "record.h"
#include "retape/nn/activation.h"
#include "retape/nn/distance.h"
#include "retape/nn/embedding.h"
#include "retape/nn/linear.h"
#include "retape/nn/loss.h"
#include "retape/tensor.h"

namespace retape::testing {
namespace {

template <size_t Operands, class M>
void add_call(Recorder& record, const char* spelling, M layer, FunctionRef<Tensors()> inputs) {
  record.layer(spelling, layer, "m(*x)", inputs, [&](const Tensors& x) {
    return [&]<size_t... I>(std::index_sequence<I...>) {
      return Tensors{layer(x[I]...)};
    }(std::make_index_sequence<Operands>());
  });
}

}  // namespace

void record_rarer_activations(Recorder& record) {
  record("CELU()", nn::CELU());
  record("CELU(0.5, True)", nn::CELU({0.5, true}));
  record("Softsign()", nn::Softsign());
  record("Softshrink()", nn::Softshrink());
  record("Softshrink(1.5)", nn::Softshrink({1.5}));
  record("Threshold(0.5, -2.0)", nn::Threshold(0.5, -2));
  record("Threshold(-1.0, 3.0, True)", nn::Threshold(-1, 3, {.inplace = true}));
  record("Softmin(1)", nn::Softmin(1));
}

void record_bags(Recorder& record) {
  using enum EmbeddingBagMode;
  const auto matrix = [] { return Tensors{tensor({{4, 1, 1}, {0, 2, 1}})}; };
  const auto ragged = [] {
    return Tensors{tensor({4, 1, 1, 0, 2, 3, 1, 0}), tensor({0, 6, 6, 7})};
  };
  const auto weighted = [] { return Tensors{tensor({4, 1, 1, 0}), tensor({0, 3, 4}), randn(4)}; };
  add_call<1>(record, "EmbeddingBag(5, 3)", nn::EmbeddingBag(5, 3), matrix);
  add_call<1>(record, "EmbeddingBag(5, 3, 0.9, 1.0)", nn::EmbeddingBag(5, 3, {0.9, 1}), matrix);
  add_call<2>(record, "EmbeddingBag(5, 3, padding_idx=-4)",
              nn::EmbeddingBag(5, 3, {.padding_idx = -4}), ragged);
  add_call<2>(record, "EmbeddingBag(5, 3, mode='max', padding_idx=1)",
              nn::EmbeddingBag(5, 3, {.mode = max, .padding_idx = 1}), ragged);
  add_call<3>(record, "EmbeddingBag(5, 3, mode='sum', include_last_offset=True)",
              nn::EmbeddingBag(5, 3, {.mode = sum, .include_last_offset = true}), weighted);
}

void record_comparisons(Recorder& record) {
  constexpr auto none = Reduction::none;
  const auto pair = [] { return Tensors{rand({4, 3}), 4 * rand({4, 3})}; };
  const auto triple = [] { return Tensors{randn({4, 3}), randn({4, 3}), rand({4, 3})}; };
  const auto signed_rows = [] {
    return Tensors{randn({4, 3}), randn({4, 3}), tensor({1, -1, -1, -1})};
  };
  const auto ranked = [] { return Tensors{randn(4), randn(4), tensor({1, -1, -1, 1})}; };
  add_call<2>(record, "Bilinear(3, 3, 2)", nn::Bilinear(3, 3, 2), pair);
  add_call<2>(record, "Bilinear(3, 3, 5, False)", nn::Bilinear(3, 3, 5, {.bias = false}), pair);
  add_call<2>(record, "PairwiseDistance()", nn::PairwiseDistance(), pair);
  add_call<2>(record, "PairwiseDistance(3.0, 0.1, True)", nn::PairwiseDistance({3, 0.1, true}),
              pair);
  add_call<2>(record, "PoissonNLLLoss()", nn::PoissonNLLLoss(), pair);
  add_call<2>(record, "PoissonNLLLoss(False, True, None, 0.1, None, 'none')",
              nn::PoissonNLLLoss({false, true, 0.1, none}), pair);
  add_call<3>(record, "GaussianNLLLoss()", nn::GaussianNLLLoss(), triple);
  add_call<3>(record, "GaussianNLLLoss(full=True, eps=0.4, reduction='none')",
              nn::GaussianNLLLoss({true, 0.4, none}), triple);
  add_call<3>(record, "CosineEmbeddingLoss()", nn::CosineEmbeddingLoss(), signed_rows);
  add_call<3>(record, "CosineEmbeddingLoss(-0.4, reduction='none')",
              nn::CosineEmbeddingLoss({-0.4, none}), signed_rows);
  add_call<3>(record, "MarginRankingLoss()", nn::MarginRankingLoss(), ranked);
  add_call<3>(record, "MarginRankingLoss(0.7, reduction='sum')",
              nn::MarginRankingLoss({0.7, Reduction::sum}), ranked);
  add_call<3>(record, "TripletMarginLoss()", nn::TripletMarginLoss(), triple);
  add_call<3>(record, "TripletMarginLoss(2.0, 1.0, 0.1, True, reduction='none')",
              nn::TripletMarginLoss({2, 1, 0.1, true, none}), triple);
}

// PyTorch's gradient is right only after a log_softmax.
void record_ctc(Recorder& record) {
  const auto add = [&](const char* spelling, nn::CTCLoss layer, const Tensor& steps) {
    const auto inputs = [&] {
      return Tensors{randn({6, 2, 4}), tensor({{1, 1, 2}, {2, 1, 2}}), steps, tensor({3, 2})};
    };
    record.layer(spelling, layer, "m(x[0].log_softmax(2), *x[1:])", inputs, [&](const Tensors& x) {
      return Tensors{layer(x[0].log_softmax(2), x[1], x[2], x[3])};
    });
  };
  add("CTCLoss()", nn::CTCLoss(), tensor({6, 4}));
  add("CTCLoss(3, 'none', True)", nn::CTCLoss({3, Reduction::none, true}), tensor({3, 6}));
}

}  // namespace retape::testing
