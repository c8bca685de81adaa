// Trains a classifier on Fashion-MNIST, alone or under mpirun. Run it with --help for the options.

#include <retape/retape.h>

#include <optional>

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

/// Each rank of a host takes a card of its own, from the one that is named on.
rt::Device own_device(rt::Device named) {
  if (named.type() != rt::DeviceType::cuda) return named;
  return {named.type(), named.index() + rt::distributed::local_rank()};
}

rt::Tensor train_step(nn::Sequential& model, rt::optim::Adam& adam,
                      std::optional<nn::DataParallel>& parallel, const rt::data::Batch& batch) {
  adam.zero_grad();
  const rt::Tensor loss = rt::cross_entropy(model(normalized(batch[0])), batch[1]);
  parallel ? parallel->backward(loss, batch[1].size(0)) : loss.backward();
  adam.step();
  return loss.detach();
}

void train(const Settings& settings) {
  rt::distributed::init();
  const rt::Device device = own_device(settings.run.device);
  rt::manual_seed(settings.run.seed);
  nn::Sequential model = settings.model == "cnn" ? make_cnn() : make_mlp();
  model.to(device);
  const int ranks = rt::distributed::world_size();
  std::optional<nn::DataParallel> parallel;
  if (ranks > 1) parallel.emplace(model);

  const FashionMnist data = load_fashion_mnist(settings.data, device);
  rt::data::DataLoader loader(
      data.train.dataset(),
      {.batch_size = settings.run.batch_size, .shuffle = true, .shard = true});
  rt::optim::Adam adam(model.parameters(), {.lr = 2e-3});
  // The rate falls in a straight line to zero, so that the last steps settle.
  rt::optim::LinearLR schedule(
      adam,
      {.start_factor = 1, .end_factor = 0, .total_iters = settings.run.epochs * loader.size()});

  Run run(settings.run, loader, "images", "--model " + settings.model);
  run.checkpoint.add("model", model).add("optimizer", adam).add("schedule", schedule);
  say(fmt::format("training the {} on {} images, on {} with {} threads{}", settings.model,
                  data.train.size(), device, rt::get_num_threads(),
                  ranks > 1 ? fmt::format(" in each of {} ranks", ranks) : ""));
  // It is recorded and then replayed. A step that talks to other ranks runs eagerly instead.
  const auto step = rt::compile(train_step);
  while (run.begin_epoch()) {
    for (const rt::data::Batch& batch : loader) {
      const rt::Tensor loss = step(model, adam, parallel, batch);
      schedule.step();
      run.end_step(loss, batch[1].size(0));
    }
    run.end_epoch("accuracy", accuracy(model, data.test));
  }
  say(fmt::format("test accuracy: {:.4f}", run.last("accuracy")));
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
