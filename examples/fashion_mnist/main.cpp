// Trains a classifier on Fashion-MNIST. Run it with --help for the options.

#include <retape/retape.h>

#include "common/fashion_mnist.h"
#include "common/run.h"

namespace rt = retape;
namespace nn = retape::nn;
using namespace example;

namespace {

struct Settings {
  RunSettings run = {.program = "fashion_mnist", .epochs = 3, .batch_size = 64};
  std::string model = "cnn";
  std::string data = fashion_mnist_folder;
};

// clang-format off
nn::Sequential make_cnn() {
  return nn::Sequential(nn::Conv2d(1, 32, 3, {.padding = 1}), nn::ReLU(), nn::MaxPool2d(2),
                        nn::Conv2d(32, 64, 3, {.padding = 1}), nn::ReLU(), nn::MaxPool2d(2),
                        nn::Flatten(),
                        nn::Linear(int64_t{64} * 7 * 7, 128), nn::ReLU(),
                        nn::Linear(128, class_count));
}

nn::Sequential make_mlp() {
  return nn::Sequential(nn::Flatten(),
                        nn::Linear(image_side * image_side, 256), nn::ReLU(),
                        nn::Linear(256, 128), nn::ReLU(),
                        nn::Linear(128, class_count));
}
// clang-format on

void train(const Settings& settings) {
  rt::manual_seed(settings.run.seed);
  nn::Sequential model = settings.model == "cnn" ? make_cnn() : make_mlp();
  model.to(settings.run.device);

  const FashionMnist data = load_fashion_mnist(settings.data, settings.run.device);
  rt::data::DataLoader loader(data.train.dataset(),
                              {.batch_size = settings.run.batch_size, .shuffle = true});
  rt::optim::Adam adam(model.parameters(), {.lr = 2e-3});
  // The rate falls in a straight line to zero, so that the last steps settle.
  rt::optim::LinearLR schedule(
      adam,
      {.start_factor = 1, .end_factor = 0, .total_iters = settings.run.epochs * loader.size()});

  Run run(settings.run, loader, "images", "--model " + settings.model);
  run.checkpoint.add("model", model).add("optimizer", adam).add("schedule", schedule);
  fmt::print("training the {} on {} images, on {} with {} threads\n", settings.model,
             data.train.size(), settings.run.device, rt::get_num_threads());
  while (run.begin_epoch()) {
    for (const rt::data::Batch& batch : loader) {
      adam.zero_grad();
      const rt::Tensor loss = rt::cross_entropy(model(normalized(batch[0])), batch[1]);
      loss.backward();
      adam.step();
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
              "Trains a classifier on Fashion-MNIST and prints its accuracy on the test images.");
  flags.add_choice("--model mlp|cnn", settings.model, "the network");
  settings.run.add_to(flags);
  flags.add("--data FOLDER", settings.data, "holds the four IDX files, gzipped or not");
  return flags.run(argc, argv, [&] { train(settings); });
}
