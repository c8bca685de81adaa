#pragma once

#include <retape/data/dataset.h>
#include <retape/distributed.h>
#include <retape/tensor.h>

#include <cstdint>
#include <string>

namespace example {

inline constexpr const char* fashion_mnist_folder = "/usr/share/datasets/fashion-mnist";
inline constexpr int64_t image_side = 28;
inline constexpr int64_t class_count = 10;

struct Samples {
  retape::Tensor images;  ///< (count, 1, 28, 28), uint8
  retape::Tensor labels;  ///< (count), int64

  int64_t size() const { return labels.size(0); }
  retape::data::TensorDataset dataset() const {
    return retape::data::TensorDataset({images, labels});
  }
};

struct FashionMnist {
  Samples train;
  Samples test;
};

/// Throws IoError with what is wrong and how to get the data.
FashionMnist load_fashion_mnist(const std::string& folder, retape::Device device);

/// Pixels as floats, scaled so that the training images have mean 0 and variance 1.
retape::Tensor normalized(const retape::Tensor& images);

/// The share of the samples that a classifier gets right in eval mode. It is left in training mode.
/// Under mpirun the ranks take the batches in turn.
template <class Model>
double accuracy(Model& model, const Samples& samples) {
  constexpr int64_t batch_size = 250;
  const retape::NoGrad off;
  model.eval();
  int64_t correct = 0;
  for (int64_t first = retape::distributed::rank() * batch_size; first < samples.size();
       first += retape::distributed::world_size() * batch_size) {
    const retape::Slice batch(first, first + batch_size);
    const retape::Tensor guesses = model(normalized(samples.images[batch])).argmax(1);
    correct += (guesses == samples.labels[batch]).sum().item<int64_t>();
  }
  model.train();
  const retape::Tensor all_correct = retape::full({}, correct, {.device = "cpu"});
  retape::distributed::all_reduce(all_correct);
  return all_correct.item<double>() / static_cast<double>(samples.size());
}

}  // namespace example
