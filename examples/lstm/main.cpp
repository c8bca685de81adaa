// Trains an LSTM that reads each Fashion-MNIST image as a sequence of 28 rows. Run it with --help
// for the options.

#include <retape/retape.h>

#include "common/fashion_mnist.h"
#include "common/run.h"

namespace rt = retape;
namespace nn = retape::nn;
using namespace example;

namespace {

struct Settings {
  RunSettings run = {.program = "lstm", .epochs = 3, .batch_size = 64};
  int64_t width = 128;
  int64_t layers = 1;
  std::string data = fashion_mnist_folder;
};

struct RowReader : nn::Model<RowReader> {
  RowReader(int64_t width, int64_t layers)
      : lstm(image_side, width, {.num_layers = layers, .batch_first = true}),
        head(width, class_count) {}

  void members(nn::Visitor& v) override {
    v("lstm", lstm);
    v("head", head);
  }

  /// Classifies an image by the top layer's hidden state after the last row.
  rt::Tensor forward(const rt::Tensor& images) const {
    return head(lstm(images.squeeze(1)).state.h[-1]);
  }

  nn::LSTM lstm;
  nn::Linear head;
};

rt::Tensor train_step(RowReader& model, rt::optim::Adam& adam, const rt::data::Batch& batch) {
  adam.zero_grad();
  const rt::Tensor loss = rt::cross_entropy(model(normalized(batch[0])), batch[1]);
  loss.backward();
  // Clipping guards against the exploding gradients of backpropagation through time.
  nn::clip_grad_norm_(adam.parameters(), 1);
  adam.step();
  return loss.detach();
}

void train(const Settings& settings) {
  rt::manual_seed(settings.run.seed);
  RowReader model(settings.width, settings.layers);
  model.to(settings.run.device);

  const FashionMnist data = load_fashion_mnist(settings.data, settings.run.device);
  rt::data::DataLoader loader(data.train.dataset(),
                              {.batch_size = settings.run.batch_size, .shuffle = true});
  rt::optim::Adam adam(model.parameters(), {.lr = 5e-3});
  rt::optim::CosineAnnealingLR schedule(adam, settings.run.epochs * loader.size());

  Run run(settings.run, loader, "images",
          fmt::format("--width {} --layers {}", settings.width, settings.layers));
  run.checkpoint.add("model", model).add("optimizer", adam).add("schedule", schedule);
  fmt::print("training {} parameters on {} images, on {} with {} threads\n",
             model.parameter_count(), data.train.size(), settings.run.device,
             rt::get_num_threads());
  const auto step = rt::compile(train_step);
  while (run.begin_epoch()) {
    for (const rt::data::Batch& batch : loader) {
      const rt::Tensor loss = step(model, adam, batch);
      schedule.step();
      run.end_step(loss);
    }
    run.end_epoch("accuracy", accuracy(model, data.test));
  }
  fmt::print("test accuracy: {:.4f}\n", run.last("accuracy"));
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  Flags flags(settings.run.program,
              "Trains an LSTM to classify Fashion-MNIST images, which it reads row by row.");
  settings.run.add_to(flags);
  flags.add("--width N", settings.width, "the size of the hidden state");
  flags.add("--layers N", settings.layers, "LSTM layers");
  flags.add("--data FOLDER", settings.data, "holds the four IDX files, gzipped or not");
  return flags.run(argc, argv, [&] { train(settings); });
}
