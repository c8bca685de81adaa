// Trains a small classifier on a folder that has a subfolder of PNG or JPEG files for each class.
// Run it with --help for the options.

#include <retape/retape.h>

#include "common/flags.h"
#include "common/outputs.h"

namespace rt = retape;
namespace nn = retape::nn;

namespace {

constexpr int64_t batch_size = 32;

struct Settings {
  std::string folder;
  int64_t size = 32;
  int64_t epochs = 20;
  uint64_t seed = 0;
  rt::Device device;
  std::string tensorboard;
  std::string save;
};

nn::Sequential stage(int64_t in, int64_t out) {
  return nn::Sequential(nn::Conv2d(in, out, 3, {.stride = 2, .padding = 1, .bias = false}),
                        nn::GroupNorm(4, out), nn::ReLU());
}

rt::Tensor prepared(const rt::Tensor& bytes) {
  return rt::data::normalize_images(bytes / 255, {0.5}, {0.25});
}

rt::data::Batch augmented(rt::data::Batch batch) {
  const int64_t side = batch[0].size(-1);
  const rt::Tensor shifted = rt::data::random_crop(
      batch[0], side, {.padding = side / 8, .padding_mode = rt::PadMode::replicate});
  return {rt::data::random_horizontal_flip(shifted), batch[1]};
}

double accuracy(nn::Sequential& model, const rt::data::Subset& samples) {
  const rt::NoGrad off;
  double right = 0;
  for (const rt::data::Batch& batch : rt::data::DataLoader(samples, {.batch_size = batch_size})) {
    right += (model(prepared(batch[0])).argmax(1) == batch[1]).sum().item<double>();
  }
  return right / static_cast<double>(samples.size());
}

void train(const Settings& settings) {
  example::check_can_save(settings.save);
  rt::manual_seed(settings.seed);
  const rt::data::ImageFolder folder(settings.folder, {.size = settings.size});
  const int64_t count = folder.size();
  const int64_t classes = std::ssize(folder.classes());
  fmt::print("{} images in {} classes, and {} other files\n", count, classes,
             folder.skipped().size());
  if (count < 5) throw std::runtime_error("training and testing need at least five images");

  // The small images fit in memory, so each file is decoded only once.
  const rt::data::Batch all = *rt::data::DataLoader(folder, {.batch_size = count}).begin();
  const std::vector<rt::data::Subset> parts = rt::data::random_split(
      rt::data::TensorDataset({all[0].to(settings.device), all[1].to(settings.device)}),
      {count - count / 5, count / 5});
  rt::data::DataLoader loader(parts[0],
                              {.batch_size = batch_size, .shuffle = true, .transform = augmented});

  nn::Sequential model(stage(3, 16), stage(16, 32), stage(32, 64), nn::AdaptiveAvgPool2d(1),
                       nn::Flatten(), nn::Linear(64, classes));
  model.to(settings.device);
  rt::optim::AdamW adam(model.parameters());
  rt::optim::OneCycleLR schedule(adam, 1e-2, settings.epochs * loader.size());
  rt::train::MetricsLog log({.tensorboard = settings.tensorboard});

  int64_t step = 0;
  for (int64_t epoch = 1; epoch <= settings.epochs; ++epoch) {
    for (const rt::data::Batch& batch : loader) {
      if (step == 0 && !settings.tensorboard.empty()) log.add_image("first batch", step, batch[0]);
      adam.zero_grad();
      const rt::Tensor loss = rt::cross_entropy(model(prepared(batch[0])), batch[1]);
      loss.backward();
      adam.step();
      schedule.step();
      log.add("loss/train", ++step, loss.item<double>());
    }
    log.add("accuracy/test", step, accuracy(model, parts[1]));
    fmt::print("epoch {}  loss {:.4f}  test accuracy {:.3f}\n", epoch,
               log.recent_mean("loss/train", loader.size()), log["accuracy/test"].values.back());
  }
  if (!settings.save.empty()) rt::save(model.state_dict(), settings.save);
}

}  // namespace

int main(int argc, char** argv) {
  Settings s;
  example::Flags flags("image_folder",
                       "Trains a classifier of images, and tests it on a fifth of them.");
  flags.add("FOLDER", s.folder, "holds a subfolder of PNG or JPEG files for each class");
  flags.add("--size N", s.size, "scale and crop each image to N by N");
  flags.add("--epochs N", s.epochs, "passes over the training images");
  flags.add("--seed N", s.seed, "decides the split, the first weights and all other chance");
  flags.add("--device NAME", s.device, "cpu, cuda or cuda:N");
  flags.add("--tensorboard FOLDER", s.tensorboard, "write event files there");
  flags.add("--save FILE", s.save, "write the weights to a new file");
  return flags.run(argc, argv, [&] { train(s); });
}
