// Trains a classifier on Fashion-MNIST. Run it with --help for the options.

#include <retape/retape.h>

#include "common/fashion_mnist.h"
#include "common/flags.h"
#include "progress.h"

namespace rt = retape;
namespace nn = retape::nn;

using namespace example;

namespace {

struct Settings {
  std::string model = "cnn";
  int64_t epochs = 3;
  int64_t batch_size = 64;
  uint64_t seed = 0;
  rt::Device device = "cpu";
  std::string data = fashion_mnist_folder;
};

constexpr double first_lr = 2e-3;
constexpr int64_t test_batch_size = 250;

rt::Tensor pool(const rt::Tensor& x) { return rt::max_pool2d(x, 2); }
rt::Tensor flat(const rt::Tensor& x) { return x.flatten(1); }

// clang-format off
nn::Sequential make_cnn() {
  return nn::Sequential(nn::Conv2d(1, 32, 3, {.padding = 1}), rt::relu, pool,
                        nn::Conv2d(32, 64, 3, {.padding = 1}), rt::relu, pool,
                        flat,
                        nn::Linear(int64_t{64} * 7 * 7, 128), rt::relu,
                        nn::Linear(128, class_count));
}

nn::Sequential make_mlp() {
  return nn::Sequential(flat,
                        nn::Linear(image_side * image_side, 256), rt::relu,
                        nn::Linear(256, 128), rt::relu,
                        nn::Linear(128, class_count));
}
// clang-format on

double accuracy(nn::Sequential& model, const Samples& samples) {
  const rt::NoGrad off;
  model.eval();
  int64_t correct = 0;
  for (int64_t first = 0; first < samples.size(); first += test_batch_size) {
    const rt::Slice batch(first, first + test_batch_size);
    const rt::Tensor guesses = model(normalized(samples.images[batch])).argmax(1);
    correct += (guesses == samples.labels[batch]).sum().item<int64_t>();
  }
  return static_cast<double>(correct) / static_cast<double>(samples.size());
}

void train(const Settings& settings) {
  rt::manual_seed(settings.seed);
  nn::Sequential model = settings.model == "cnn" ? make_cnn() : make_mlp();
  model.to(settings.device);
  rt::optim::Adam adam(model.parameters(), {.lr = first_lr});

  const FashionMnist data = load_fashion_mnist(settings.data, settings.device);
  const int64_t count = data.train.size();
  fmt::print("training the {} on {} images, on {} with {} threads\n", settings.model, count,
             settings.device, rt::get_num_threads());

  double test_accuracy = 0;
  for (int64_t epoch = 0; epoch < settings.epochs; ++epoch) {
    const int64_t later_images = (settings.epochs - epoch - 1) * count;
    Progress progress(fmt::format("epoch {}/{}", epoch + 1, settings.epochs), count, later_images);
    const rt::Tensor order = rt::randperm(count, {.device = settings.device});
    model.train();
    for (int64_t first = 0; first < count; first += settings.batch_size) {
      // The rate falls in a straight line to zero, so that the last steps settle.
      adam.set_lr(first_lr * static_cast<double>(count - first + later_images) /
                  static_cast<double>(count * settings.epochs));

      const rt::Tensor batch = order[rt::Slice(first, first + settings.batch_size)];
      const rt::Tensor images = normalized(data.train.images.index_select(0, batch));
      const rt::Tensor labels = data.train.labels.index_select(0, batch);
      adam.zero_grad();
      const rt::Tensor loss = rt::cross_entropy(model(images), labels);
      loss.backward();
      adam.step();
      progress.advance(batch.numel(), loss.item<double>());
    }
    test_accuracy = accuracy(model, data.test);
    progress.finish(fmt::format("test accuracy {:.4f}", test_accuracy));
  }
  fmt::print("test accuracy: {:.4f}\n", test_accuracy);
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  Flags flags("fashion_mnist",
              "Trains a classifier on Fashion-MNIST and prints its accuracy on the test images.");
  flags.add_choice("--model mlp|cnn", settings.model, "the network");
  flags.add("--epochs N", settings.epochs, "passes over the training images");
  flags.add("--batch-size N", settings.batch_size, "images a step");
  flags.add("--seed N", settings.seed, "decides the first weights and the order of the images");
  flags.add("--device NAME", settings.device, "cpu, cuda or cuda:N");
  flags.add("--data FOLDER", settings.data, "holds the four IDX files, gzipped or not");
  return flags.run(argc, argv, [&] { train(settings); });
}
