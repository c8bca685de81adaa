// Trains a small ResNet on Fashion-MNIST. Run it with --help for the options.

#include <retape/retape.h>

#include "common/fashion_mnist.h"
#include "common/run.h"

namespace rt = retape;
namespace nn = retape::nn;
using namespace example;

namespace {

struct Settings {
  RunSettings run = {.program = "resnet", .epochs = 10, .batch_size = 128};
  int64_t width = 32;
  bool autocast = false;
  std::string data = fashion_mnist_folder;
};

/// The convolution has no bias, because batch norm's shift does the same work.
nn::Sequential conv_norm(int64_t in, int64_t out, int64_t size, int64_t stride) {
  return nn::Sequential(
      nn::Conv2d(in, out, size, {.stride = stride, .padding = size / 2, .bias = false}),
      nn::BatchNorm2d(out));
}

struct Block : nn::Model<Block> {
  Block(int64_t in, int64_t out, int64_t stride)
      : first(conv_norm(in, out, 3, stride)),
        second(conv_norm(out, out, 3, 1)),
        shortcut(in == out && stride == 1 ? nn::Sequential() : conv_norm(in, out, 1, stride)) {}

  void members(nn::Visitor& v) override {
    v("first", first);
    v("second", second);
    v("shortcut", shortcut);
  }

  rt::Tensor forward(const rt::Tensor& x) const {
    return (second(first(x).relu_()) + shortcut(x)).relu_();
  }

  nn::Sequential first;
  nn::Sequential second;
  nn::Sequential shortcut;
};

/// It pools at once, since blocks at the full 28 by 28 pixels cost far more than they gain.
nn::Sequential make_resnet(int64_t width) {
  const auto channels_last = [](const rt::Tensor& x) {
    return x.contiguous(rt::MemoryFormat::channels_last);
  };
  // clang-format off
  return nn::Sequential(nn::Conv2d(1, width, 3, {.padding = 1, .bias = false}), nn::MaxPool2d(2),
                        channels_last, nn::BatchNorm2d(width), nn::ReLU(),
                        Block(width, width, 1),
                        Block(width, 2 * width, 2),
                        Block(2 * width, 2 * width, 1),
                        nn::AdaptiveAvgPool2d(1), nn::Flatten(),
                        nn::Linear(2 * width, class_count));
  // clang-format on
}

rt::data::Batch flip_half(rt::data::Batch batch) {
  const rt::Tensor images = normalized(batch[0]);
  const rt::Tensor flips = rt::rand({images.size(0), 1, 1, 1}, {.device = images.device()}) < 0.5;
  return {rt::where(flips, images.flip(3), images), batch[1]};
}

rt::Tensor loss_of(nn::Sequential& model, const rt::data::Batch& batch, bool autocast) {
  const rt::Autocast mixed(batch[0].device(), {.dtype = rt::bfloat16, .enabled = autocast});
  return rt::cross_entropy(model(batch[0]), batch[1], {.label_smoothing = 0.1});
}

rt::Tensor train_step(nn::Sequential& model, rt::optim::SGD& sgd, const rt::data::Batch& batch,
                      bool autocast) {
  sgd.zero_grad();
  const rt::Tensor loss = loss_of(model, batch, autocast);
  loss.backward();
  sgd.step();
  return loss.detach();
}

void train(const Settings& settings) {
  const rt::Device device = settings.run.device;
  rt::manual_seed(settings.run.seed);
  nn::Sequential model = make_resnet(settings.width);
  model.to(device);
  model.to(rt::MemoryFormat::channels_last);

  const FashionMnist data = load_fashion_mnist(settings.data, device);
  rt::data::DataLoader loader(
      data.train.dataset(),
      {.batch_size = settings.run.batch_size, .shuffle = true, .transform = flip_half});
  rt::optim::SGD sgd(model.parameters(), {.momentum = 0.9, .weight_decay = 5e-4, .nesterov = true});
  rt::optim::OneCycleLR schedule(sgd, 0.2, settings.run.epochs * loader.size(),
                                 {.pct_start = 0.2, .anneal_strategy = rt::optim::Anneal::linear});

  Run run(settings.run, loader, "images",
          fmt::format("--width {}{}", settings.width, settings.autocast ? " --autocast" : ""));
  run.checkpoint.add("model", model).add("optimizer", sgd).add("schedule", schedule);
  fmt::print("training {} parameters on {} images, on {} with {} threads\n",
             model.parameter_count(), data.train.size(), device, rt::get_num_threads());
  const auto step = rt::compile(train_step);
  while (run.begin_epoch()) {
    for (const rt::data::Batch& batch : loader) {
      const rt::Tensor loss = step(model, sgd, batch, settings.autocast);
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
              "Trains a ResNet on Fashion-MNIST and prints its accuracy on the test images.");
  settings.run.add_to(flags);
  flags.add("--width N", settings.width, "channels in the first block");
  flags.add("--autocast", settings.autocast, "runs convolutions and products in bfloat16");
  flags.add("--data FOLDER", settings.data, "holds the four IDX files, gzipped or not");
  return flags.run(argc, argv, [&] { train(settings); });
}
