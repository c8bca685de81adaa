// Classifies images with a pretrained ResNet-18, or fits a new head to labelled ones.

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "common/fashion_mnist.h"
#include "common/flags.h"
#include "common/outputs.h"
#include "model.h"

namespace {

constexpr int64_t batch_size = 32;
constexpr int64_t max_listed = 20;
constexpr int64_t photo_size = 224;

struct Settings {
  std::string weights;
  std::string images;
  std::string data = example::fashion_mnist_folder;
  int64_t count = 0;
  int64_t size = 0;
  bool fine_tune = false;
  int64_t epochs = 20;
  uint64_t seed = 0;
  rt::Device device;
  std::string save;
  std::string logits;
};

ResNet18 load_model(const std::string& path) {
  const rt::StateDict state =
      rt::load(std::filesystem::is_directory(path) ? path + "/model.safetensors" : path);
  ResNet18 model(state["fc.weight"].size(0));
  model.load_state_dict(state);
  model.eval();
  return model;
}

example::Samples read_folder(const std::string& path, int64_t size, int64_t count) {
  const rt::data::ImageFolder folder(path, {.size = size});
  std::vector<int64_t> indices(count > 0 ? std::min(count, folder.size()) : folder.size());
  std::iota(indices.begin(), indices.end(), 0);
  const rt::data::Batch batch = folder.get_batch(indices);
  return {batch[0], batch[1]};
}

/// Bytes as (images, channels, height, width), and their labels if there are any.
example::Samples read_images(const Settings& settings) {
  const std::string& path = settings.images;
  const int64_t size = settings.size > 0 ? settings.size : photo_size;
  if (std::filesystem::is_directory(path)) return read_folder(path, size, settings.count);
  if (rt::image_format_of(path)) {
    const rt::Tensor photo = rt::load_image(path, {.mode = rt::ImageMode::rgb});
    return {rt::data::resize_and_crop(photo, size).unsqueeze(0), {}};
  }
  const rt::StateDict file = rt::load(path);
  rt::Tensor pixels = file.size() == 1 ? file.begin()->tensor : file["images"];
  if (pixels.dim() == 3) pixels = pixels.unsqueeze(0);
  if (pixels.dtype() != rt::uint8 || pixels.dim() != 4 || pixels.numel() == 0 ||
      (pixels.size(3) != 1 && pixels.size(3) != 3)) {
    throw std::runtime_error(path + ": images are uint8, as (images, height, width, 1 or 3)");
  }
  const rt::Tensor labels = file.contains("labels") ? file["labels"].to(rt::int64) : rt::Tensor();
  if (labels.defined() && labels.shape() != rt::Shape(pixels.size(0))) {
    throw std::runtime_error(path + ": there must be one label for each image");
  }
  return {pixels.permute({0, 3, 1, 2}), labels};
}

example::Samples choose_images(Settings& settings) {
  example::Samples samples;
  if (settings.images.empty()) {
    samples = example::load_fashion_mnist(settings.data, {}).train;
    if (settings.count == 0) settings.count = settings.fine_tune ? 2000 : 5;
    if (settings.size == 0) settings.size = 96;
  } else {
    samples = read_images(settings);
  }
  if (settings.count == 0) return samples;
  return {samples.images.slice(0, 0, settings.count),
          samples.labels.defined() ? samples.labels.slice(0, 0, settings.count) : rt::Tensor()};
}

/// Scales the colours as they were in training on ImageNet. Grey spreads to all three.
rt::Tensor prepared(const rt::Tensor& pixels, int64_t size) {
  rt::Tensor x = rt::data::normalize_images(pixels.expand({-1, 3, -1, -1}) / 255,
                                            {0.485, 0.456, 0.406}, {0.229, 0.224, 0.225});
  if (size > 0) {
    x = rt::interpolate(x, {.size = {size, size}, .mode = rt::InterpolateMode::bilinear});
  }
  return x.contiguous(rt::MemoryFormat::channels_last);
}

rt::Tensor features_of(const ResNet18& model, const rt::Tensor& images, const Settings& settings) {
  const rt::NoGrad off;
  std::vector<rt::Tensor> parts;
  for (const rt::Tensor& batch : images.split(batch_size)) {
    parts.push_back(model.features(prepared(batch.to(settings.device), settings.size)));
  }
  return rt::cat(parts);
}

// The body stays as it is, so its features are computed once for all epochs.
rt::nn::Linear fit_head(const rt::Tensor& features, const rt::Tensor& labels, int64_t epochs) {
  const rt::Tensor order = rt::randperm(labels.numel()).to(labels.device());
  const rt::Tensor held = order.slice(0, 0, labels.numel() / 5);
  const rt::Tensor seen = order.slice(0, labels.numel() / 5);
  rt::nn::Linear head(ResNet18::feature_count, labels.max().item<int64_t>() + 1,
                      {.device = labels.device()});
  rt::optim::Adam adam(head.parameters(), {.lr = 3e-3});
  for (int64_t epoch = 0; epoch < epochs; ++epoch) {
    for (const rt::Tensor& rows : seen[rt::randperm(seen.numel())].split(batch_size)) {
      adam.zero_grad();
      rt::cross_entropy(head(features[rows]), labels[rows]).backward();
      adam.step();
    }
  }
  const rt::Tensor right = head(features[held]).argmax(1) == labels[held];
  fmt::print("trained on {} images; accuracy {:.3f} on {} held out\n", seen.numel(),
             right.to(rt::float32).mean().item<double>(), held.numel());
  return head;
}

void print_likeliest(const rt::Tensor& logits) {
  const auto [chances, classes] = rt::softmax(logits, 1).topk(std::min<int64_t>(3, logits.size(1)));
  for (int64_t image = 0; image < std::min(logits.size(0), max_listed); ++image) {
    fmt::print("image {}:", image);
    for (int64_t rank = 0; rank < classes.size(1); ++rank) {
      fmt::print("  class {} ({:.3f})", classes(image, rank).item<int64_t>(),
                 chances(image, rank).item<double>());
    }
    fmt::print("\n");
  }
  if (logits.size(0) > max_listed) fmt::print("and {} more\n", logits.size(0) - max_listed);
}

void run(Settings settings) {
  example::check_can_save(settings.save);
  example::check_can_create(settings.logits);
  rt::manual_seed(settings.seed);
  ResNet18 model = load_model(settings.weights);
  model.to(settings.device);
  const auto [images, labels] = choose_images(settings);
  if (settings.fine_tune && (!labels.defined() || labels.numel() < 5)) {
    throw std::runtime_error(R"(fine-tuning needs at least five "images" with their "labels")");
  }
  const rt::Tensor features = features_of(model, images, settings);
  if (settings.fine_tune) {
    model.fc = fit_head(features, labels.to(settings.device), settings.epochs);
  } else {
    print_likeliest(model.fc(features));
  }
  if (!settings.logits.empty()) rt::save(model.fc(features), settings.logits);
  if (!settings.save.empty()) rt::save(model.state_dict(), settings.save);
}

}  // namespace

int main(int argc, char** argv) {
  Settings s;
  example::Flags flags("resnet18", "Classifies images with a ResNet-18, or fine-tunes its head.");
  flags.add("WEIGHTS", s.weights, "a file, or a folder with model.safetensors");
  flags.add(
      "--images PATH", s.images,
      "a PNG or JPEG, a folder with a subfolder of them for each class, or a file of tensors");
  flags.add("--data FOLDER", s.data, "Fashion-MNIST, which serves without --images");
  flags.add("--count N", s.count, "take only the first images; 0 is all, or some of Fashion-MNIST",
            0);
  flags.add("--size N", s.size,
            "resize to N by N; 0 is 224 for photos, 96 for Fashion-MNIST, and keeps tensors", 0);
  flags.add("--fine-tune", s.fine_tune, "fit a new head to the labels");
  flags.add("--epochs N", s.epochs, "passes of fine-tuning");
  flags.add("--seed N", s.seed, "for the split, the head and the order");
  flags.add("--device NAME", s.device, "cpu or cuda");
  flags.add("--save FILE", s.save, "write the weights to a new file");
  flags.add("--logits FILE", s.logits, "write each image's logits there");
  return flags.run(argc, argv, [&] { run(s); });
}
