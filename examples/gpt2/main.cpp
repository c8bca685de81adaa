// Continues a text with a pretrained GPT-2.

#include <algorithm>
#include <cstdio>

#include "common/flags.h"
#include "model.h"
#include "tokenizer.h"

namespace {

struct Settings {
  std::string folder;
  std::string prompt = "The history of the bicycle begins";
  int64_t tokens = 40;
  double temperature = 0.8;
  int64_t top_k = 40;
  uint64_t seed = 0;
  rt::Device device;
  std::string logits;
};

Gpt2 load_model(const std::string& path) {
  rt::StateDict state = rt::load(path);
  if (state.contains("transformer.wte.weight")) state = state.under("transformer.");
  int64_t layers = 0;
  for (; state.contains(fmt::format("h.{}.ln_1.weight", layers)); ++layers) {
    // The causal mask, which is not learned.
    state.erase(fmt::format("h.{}.attn.bias", layers));
    state.erase(fmt::format("h.{}.attn.masked_bias", layers));
  }
  if (layers == 0) throw std::runtime_error(path + " does not hold a GPT-2");
  const rt::Tensor& words = state["wte.weight"];
  Gpt2 model(words.size(0), state["wpe.weight"].size(0), words.size(1), layers);
  model.load_state_dict(state);
  return model;
}

int64_t sample(const rt::Tensor& logits, const Settings& settings) {
  if (settings.temperature == 0) return logits.argmax().item<int64_t>();
  const auto [best, tokens] = logits.topk(std::min(settings.top_k, logits.numel()));
  return tokens[rt::softmax(best / settings.temperature, 0).multinomial(1)].item<int64_t>();
}

void run(const Settings& settings) {
  const rt::NoGrad off;
  const Tokenizer tokenizer(settings.folder + "/merges.txt");
  std::vector<int64_t> text = tokenizer.encode(settings.prompt);
  if (text.empty()) text.push_back(tokenizer.end_of_text());
  Gpt2 model = load_model(settings.folder + "/model.safetensors");
  model.to(settings.device);
  if (settings.tokens > model.context() - std::ssize(text)) {
    throw example::UsageError(fmt::format("the prompt has {} tokens, and {} more would exceed {}",
                                          text.size(), settings.tokens, model.context()));
  }

  rt::manual_seed(settings.seed);
  fmt::print("{}", settings.prompt);
  std::vector<rt::Tensor> logits = {model(rt::tensor(text).to(settings.device))};
  for (int64_t count = 0; count < settings.tokens; ++count) {
    const int64_t token = sample(logits.back()[-1], settings);
    if (token == tokenizer.end_of_text()) break;
    fmt::print("{}", tokenizer.decode(token));
    std::fflush(stdout);
    text.push_back(token);
    logits.push_back(model(rt::tensor({token}, {.device = settings.device})));
  }
  fmt::print("\n");
  if (!settings.logits.empty()) {
    rt::save({{"tokens", rt::tensor(text)}, {"logits", rt::cat(logits)}}, settings.logits);
  }
}

}  // namespace

int main(int argc, char** argv) {
  Settings s;
  example::Flags flags("gpt2", "Continues a text with a pretrained GPT-2, such as distilgpt2.");
  flags.add("FOLDER", s.folder, "holds the model's model.safetensors and merges.txt");
  flags.add("--prompt TEXT", s.prompt, "the text to continue");
  flags.add("--tokens N", s.tokens, "the most tokens to add", 0);
  flags.add("--temperature T", s.temperature, "0 always takes the likeliest token");
  flags.add("--top-k N", s.top_k, "draw among that many of the likeliest");
  flags.add("--seed N", s.seed, "for the draws");
  flags.add("--device NAME", s.device, "cpu or cuda");
  flags.add("--logits FILE", s.logits, "save the tokens and the logits after each");
  return flags.run(argc, argv, [&] { run(s); });
}
