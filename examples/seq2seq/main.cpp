// A transformer learns to sort lists of distinct numbers. The lists differ in length, so each batch
// is padded, and masks keep the attention off the padding.

#include <retape/retape.h>

#include "common/flags.h"

namespace rt = retape;
namespace nn = retape::nn;

namespace {

// The tokens are the numbers from 0 to 29 and three more.
constexpr int64_t number_count = 30;
constexpr int64_t start = number_count;
constexpr int64_t stop = number_count + 1;
constexpr int64_t padding = number_count + 2;
constexpr int64_t token_count = number_count + 3;

constexpr int64_t longest = 8;
constexpr int64_t width = 32;

/// Random lists, and each sorted between `start` and `stop`. Both are (lists, positions).
struct Lists {
  Lists(int64_t count, rt::Device device) {
    std::vector<rt::Tensor> questions;
    std::vector<rt::Tensor> answers;
    for (const int64_t length : rt::randint(1, longest + 1, {count}).to_vector<int64_t>()) {
      const rt::Tensor numbers = rt::randperm(number_count).slice(0, 0, length);
      questions.push_back(numbers);
      answers.push_back(rt::cat({rt::tensor({start}), numbers.sort().values, rt::tensor({stop})}));
    }
    const nn::PadSequenceOptions padded{.batch_first = true, .padding_value = padding};
    source = nn::pad_sequence(questions, padded).to(device);
    target = nn::pad_sequence(answers, padded).to(device);
  }

  rt::Tensor source;
  rt::Tensor target;
};

struct Sorter : nn::Model<Sorter> {
  void members(nn::Visitor& v) override {
    v("tokens", tokens);
    v("positions", positions);
    v("transformer", transformer);
    v("head", head);
  }

  /// For each position of `written`, the logits of the token that follows it.
  rt::Tensor forward(const rt::Tensor& source, const rt::Tensor& written) const {
    // The order of the source does not matter, so it gets no positions. The target's padding comes
    // last, where the causal mask hides it already.
    const rt::Tensor is_padding = source == padding;
    return head(transformer(tokens(source),
                            tokens(written) + positions.slice(0, 0, written.size(1)),
                            {.src_key_padding_mask = is_padding,
                             .memory_key_padding_mask = is_padding,
                             .tgt_is_causal = true}));
  }

  nn::Embedding tokens{token_count, width};
  rt::Tensor positions = rt::randn({longest + 1, width}, {.requires_grad = true});
  nn::Transformer transformer{width,
                              4,
                              {.num_encoder_layers = 1,
                               .num_decoder_layers = 1,
                               .dim_feedforward = 2 * width,
                               .dropout = 0,
                               .batch_first = true}};
  nn::Linear head{width, token_count};
};

/// The share of the lists that the model gets wholly right, writing one token at a time.
double share_sorted(Sorter& model, const Lists& lists) {
  const rt::NoGrad off;
  model.eval();
  rt::Tensor written = lists.target.slice(1, 0, 1);
  while (written.size(1) < lists.target.size(1)) {
    written = rt::cat({written, model(lists.source, written).slice(1, -1).argmax(2)}, 1);
  }
  const rt::Tensor is_right = (written == lists.target).logical_or(lists.target == padding);
  return is_right.all(1).to(rt::float32).mean().item<double>();
}

void learn(int64_t steps, double target, rt::Device device) {
  Sorter model;
  model.to(device);
  rt::optim::Adam adam(model.parameters(), {.lr = 1e-2});
  rt::optim::CosineAnnealingLR schedule(adam, steps);
  for (int64_t step = 1; step <= steps; ++step) {
    const Lists lists(32, device);
    const rt::Tensor logits = model(lists.source, lists.target.slice(1, 0, -1));
    const rt::Tensor loss = rt::cross_entropy(
        logits.flatten(0, 1), lists.target.slice(1, 1).flatten(), {.ignore_index = padding});
    adam.zero_grad();
    loss.backward();
    adam.step();
    schedule.step();
    if (step % 200 == 0) fmt::print("step {}: loss {:.4f}\n", step, loss.item<double>());
  }

  const double share = share_sorted(model, Lists(1000, device));
  fmt::print("it sorts {:.1f}% of 1000 new lists without a mistake\n", 100 * share);
  RETAPE_CHECK(share >= target, Error, "that is below the target of {}", target);
}

}  // namespace

int main(int argc, char** argv) {
  int64_t steps = 600;
  double target = 0.95;
  uint64_t seed = 0;
  rt::Device device;
  example::Flags flags("seq2seq", "Trains a transformer to sort lists of uneven length.");
  flags.add("--steps N", steps, "steps of the optimiser, each on 32 lists");
  flags.add("--target X", target, "the least share of right answers that counts as learnt");
  flags.add("--seed N", seed, "decides the first weights and the lists");
  flags.add("--device NAME", device, "where to train");
  return flags.run(argc, argv, [&] {
    rt::manual_seed(seed);
    learn(steps, target, device);
  });
}
