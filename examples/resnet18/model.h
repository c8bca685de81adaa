#pragma once

#include <retape/retape.h>

// ResNet-18. The members have the names of timm's and torchvision's checkpoints.

namespace rt = retape;

inline rt::nn::Conv2d convolution(int64_t in, int64_t out, int64_t size, int64_t stride) {
  return {in, out, size, {.stride = stride, .padding = size / 2, .bias = false}};
}

struct Block : rt::nn::Model<Block> {
  rt::nn::Conv2d conv1;
  rt::nn::BatchNorm2d bn1;
  rt::nn::Conv2d conv2;
  rt::nn::BatchNorm2d bn2;
  rt::nn::Sequential downsample;  ///< empty, and so the identity, if the block keeps the shape

  Block(int64_t in, int64_t out, int64_t stride)
      : conv1(convolution(in, out, 3, stride)),
        bn1(out),
        conv2(convolution(out, out, 3, 1)),
        bn2(out) {
    if (stride == 1) return;
    downsample.append(convolution(in, out, 1, stride));
    downsample.append(rt::nn::BatchNorm2d(out));
  }

  void members(rt::nn::Visitor& v) override {
    v("conv1", conv1);
    v("bn1", bn1);
    v("conv2", conv2);
    v("bn2", bn2);
    v("downsample", downsample);
  }

  rt::Tensor forward(const rt::Tensor& x) const {
    return rt::relu(bn2(conv2(rt::relu(bn1(conv1(x))))) + downsample(x));
  }
};

struct ResNet18 : rt::nn::Model<ResNet18> {
  static constexpr int64_t feature_count = 512;
  rt::nn::Conv2d conv1 = convolution(3, 64, 7, 2);
  rt::nn::BatchNorm2d bn1{64};
  rt::nn::Sequential layer1{Block(64, 64, 1), Block(64, 64, 1)};
  rt::nn::Sequential layer2{Block(64, 128, 2), Block(128, 128, 1)};
  rt::nn::Sequential layer3{Block(128, 256, 2), Block(256, 256, 1)};
  rt::nn::Sequential layer4{Block(256, 512, 2), Block(512, 512, 1)};
  rt::nn::Linear fc;

  explicit ResNet18(int64_t classes) : fc(feature_count, classes) {}

  void members(rt::nn::Visitor& v) override {
    v("conv1", conv1);
    v("bn1", bn1);
    v("layer1", layer1);
    v("layer2", layer2);
    v("layer3", layer3);
    v("layer4", layer4);
    v("fc", fc);
  }

  /// What the head, `fc`, turns into logits.
  rt::Tensor features(const rt::Tensor& images) const {
    const rt::Tensor x =
        rt::max_pool2d(rt::relu(bn1(conv1(images))), 3, {.stride = 2, .padding = 1});
    return layer4(layer3(layer2(layer1(x)))).mean({2, 3});
  }
};
