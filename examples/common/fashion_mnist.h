#pragma once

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
};

struct FashionMnist {
  Samples train;
  Samples test;
};

/// Throws IoError with what is wrong and how to get the data.
FashionMnist load_fashion_mnist(const std::string& folder, retape::Device device);

/// Pixels as floats, scaled so that the training images have mean 0 and variance 1.
retape::Tensor normalized(const retape::Tensor& images);

}  // namespace example
