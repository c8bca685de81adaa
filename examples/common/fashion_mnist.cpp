#include "common/fashion_mnist.h"

#include <retape/io/idx.h>
#include <unistd.h>

namespace rt = retape;

namespace example {
namespace {

constexpr double pixel_mean = 72.94;
constexpr double pixel_deviation = 90.02;

std::string gzipped_or_not(const std::string& path) {
  return access(path.c_str(), F_OK) == 0 ? path : path + ".gz";
}

Samples load_samples(const std::string& stem, rt::Device device) {
  const std::string images_path = gzipped_or_not(stem + "-images-idx3-ubyte");
  const rt::Tensor images = rt::load_idx(images_path);
  RETAPE_CHECK(images.dtype() == rt::uint8 && images.dim() == 3 && images.size(0) > 0 &&
                   images.size(1) == image_side && images.size(2) == image_side,
               IoError, "{}: expected uint8 images of 28 by 28 pixels, got {} of shape {}",
               images_path, images.dtype(), images.shape());

  const std::string labels_path = gzipped_or_not(stem + "-labels-idx1-ubyte");
  const rt::Tensor labels = rt::load_idx(labels_path);
  RETAPE_CHECK(labels.dtype() == rt::uint8 && labels.shape() == rt::Shape{images.size(0)}, IoError,
               "{}: expected a uint8 label for each of {} images, got {} of shape {}", labels_path,
               images.size(0), labels.dtype(), labels.shape());
  const auto highest = labels.max(0).values.item<int64_t>();
  RETAPE_CHECK(highest < class_count, IoError, "{}: expected labels below {}, got {}", labels_path,
               class_count, highest);

  return {images.unsqueeze(1).to(device), labels.to(device, rt::int64)};
}

}  // namespace

FashionMnist load_fashion_mnist(const std::string& folder, rt::Device device) {
  try {
    return {load_samples(folder + "/train", device), load_samples(folder + "/t10k", device)};
  } catch (const rt::IoError& error) {
    throw rt::IoError(
        fmt::format("{}\n"
                    "On Debian or Ubuntu, get the data with\n"
                    "    sudo apt-get install --reinstall dataset-fashion-mnist\n"
                    "Or give --data a folder with Fashion-MNIST's four files, gzipped or not:\n"
                    "    train-images-idx3-ubyte  train-labels-idx1-ubyte\n"
                    "    t10k-images-idx3-ubyte   t10k-labels-idx1-ubyte",
                    error.what()));
  }
}

rt::Tensor normalized(const rt::Tensor& images) {
  return images.to(rt::float32).sub_(pixel_mean).div_(pixel_deviation);
}

}  // namespace example
