// Trains a character-level GPT on a text file, and samples from it. Run it with --help for the
// options.

#include "common/run.h"
#include "gpt.h"
#include "text.h"

using namespace example;

namespace {

struct Settings {
  RunSettings run = {.program = "char_gpt", .epochs = 30, .batch_size = 16};
  std::string text = "/usr/share/common-licenses/GPL-3";
  int64_t context = 64;
  int64_t heads = 4;
  int64_t layers = 2;
  bool autocast = false;
  std::string prompt;
  int64_t length = 500;
  double temperature = 0.7;
};

/// Windows of `context` + 1 characters. Each starts at a random place within its own part of the
/// text, so that an epoch covers the text about once, and no two epochs cut it alike.
struct Windows : rt::data::Dataset {
  Windows(rt::Tensor text, int64_t context) : text(std::move(text)), context(context) {}

  int64_t size() const override { return text.size(0) / context - 1; }
  rt::data::Sample get(int64_t index) const override {
    const auto shift = rt::randint(0, context, {}, {.device = "cpu"}).item<int64_t>();
    return {text.narrow(0, index * context + shift, context + 1)};
  }

  rt::Tensor text;
  int64_t context;
};

/// The loss is in nats per character.
rt::Tensor loss_on(const Gpt& model, const rt::Tensor& windows) {
  const rt::Tensor logits = model(windows.slice(1, 0, -1));
  return rt::cross_entropy(logits.flatten(0, 1), windows.slice(1, 1).flatten());
}

double test_loss(Gpt& model, const rt::Tensor& text, const Settings& settings) {
  const rt::NoGrad off;
  model.eval();
  const rt::Tensor windows = text.unfold(0, settings.context + 1, settings.context);
  double sum = 0;
  for (const rt::Tensor& batch : windows.split(settings.run.batch_size)) {
    sum += (loss_on(model, batch) * batch.size(0)).item<double>();
  }
  model.train();
  return sum / static_cast<double>(windows.size(0));
}

rt::Tensor continued(Gpt& model, rt::Tensor text, const Settings& settings) {
  const rt::NoGrad off;
  model.eval();
  for (int64_t i = 0; i < settings.length; ++i) {
    const rt::Tensor logits = model(text.slice(0, -settings.context).unsqueeze(0))(0, -1);
    const rt::Tensor next = settings.temperature == 0
                                ? logits.argmax().view({1})
                                : (logits / settings.temperature).softmax(0).multinomial(1);
    text = rt::cat({text, next});
  }
  return text;
}

/// Weight decay is for the matrices alone.
rt::optim::AdamW make_optimizer(const Gpt& model) {
  std::vector<rt::Tensor> matrices;
  std::vector<rt::Tensor> vectors;
  for (const rt::Tensor& p : model.parameters()) (p.dim() == 2 ? matrices : vectors).push_back(p);
  rt::optim::AdamW adam(matrices, {.lr = 3e-3, .betas = {0.9, 0.99}, .weight_decay = 0.1});
  adam.add_param_group(vectors, {{"weight_decay", 0}});
  return adam;
}

void train(const Settings& settings) {
  const rt::Device device = settings.run.device;
  const std::string content = read_file(settings.text);
  const Alphabet alphabet(content);
  const rt::Tensor text = alphabet.encode(content).to(device);
  const int64_t least = 3 * settings.context + 1;
  RETAPE_CHECK(text.size(0) >= least, ValueError,
               "{}: it has {} characters, and a --context of {} needs {}", settings.text,
               text.size(0), settings.context, least);
  const int64_t split = text.size(0) - std::max(text.size(0) / 10, settings.context + 1);
  const rt::Tensor prompt =
      settings.prompt.empty() ? text.slice(0, 0, 1) : alphabet.encode(settings.prompt).to(device);

  rt::manual_seed(settings.run.seed);
  Gpt model(alphabet.size(), settings.context, settings.heads * head_width, settings.layers);
  model.to(device);
  rt::data::DataLoader loader(
      Windows(text.slice(0, 0, split), settings.context),
      {.batch_size = settings.run.batch_size, .shuffle = true, .prefetch = 2});

  rt::optim::AdamW adam = make_optimizer(model);
  const int64_t steps = settings.run.epochs * loader.size();
  const int64_t warmup = steps / 20;
  rt::optim::SequentialLR schedule(
      adam,
      {rt::optim::LinearLR(adam, {.start_factor = 0.01, .total_iters = warmup}),
       rt::optim::CosineAnnealingLR(adam, steps - warmup)},
      {warmup});

  Run run(settings.run, loader, "windows",
          fmt::format("--context {} --heads {} --layers {}{} on {} characters", settings.context,
                      settings.heads, settings.layers, settings.autocast ? " --autocast" : "",
                      text.size(0)));
  run.checkpoint.add("model", model).add("optimizer", adam).add("schedule", schedule);
  fmt::print("training {} parameters on {} characters, on {} with {} threads\n",
             model.parameter_count(), split, device, rt::get_num_threads());
  const auto loss_of = [&](const rt::data::Batch& batch) {
    const rt::Autocast mixed(device, {.dtype = rt::bfloat16, .enabled = settings.autocast});
    return loss_on(model, batch[0]);
  };
  while (run.begin_epoch()) {
    for (const rt::data::Batch& batch : loader) {
      adam.zero_grad();
      const rt::Tensor loss = loss_of(batch);
      loss.backward();
      nn::clip_grad_norm_(adam.parameters(), 1);
      adam.step();
      schedule.step();
      run.end_step(loss);
    }
    run.end_epoch("loss", test_loss(model, text.slice(0, split), settings));
  }
  const std::string sample =
      fmt::format("\n{}\n", alphabet.decode(continued(model, prompt, settings)));
  std::fwrite(sample.data(), 1, sample.size(), stdout);
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  Flags flags(settings.run.program,
              "Trains a GPT on the characters of a text, and lets it write. The last tenth of the\n"
              "text is kept for testing.");
  flags.add("--text FILE", settings.text, "what to learn from");
  settings.run.add_to(flags);
  flags.add("--context N", settings.context, "characters that it sees at once");
  flags.add("--heads N", settings.heads, "attention heads, each 32 wide");
  flags.add("--layers N", settings.layers, "transformer blocks");
  flags.add("--autocast", settings.autocast, "runs products and attention in bfloat16");
  flags.add("--prompt TEXT", settings.prompt, "how its writing starts");
  flags.add("--length N", settings.length, "characters to write", 0);
  flags.add("--temperature X", settings.temperature, "0 takes the likeliest character");
  return flags.run(argc, argv, [&] { train(settings); });
}
