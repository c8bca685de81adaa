#include "record.h"
#include "retape/nn/conv.h"
#include "retape/nn/pooling.h"
#include "retape/nn/resample.h"

namespace retape::testing {

void record_spatial_layers(Recorder& record) {
  const Shape image{2, 4, 6, 9};
  const Shape volume{2, 4, 5, 4, 6};
  record("MaxPool3d(2)", nn::MaxPool3d(2), volume);
  record("MaxPool3d((3, 2, 2), 2, 1, (1, 1, 2), ceil_mode=True)",
         nn::MaxPool3d({3, 2, 2}, {2, 1, {1, 1, 2}, true}), volume);
  record("AvgPool3d(2)", nn::AvgPool3d(2), volume);
  record("AvgPool3d(3, (2, 1, 2), 1, True, False)", nn::AvgPool3d(3, {{2, 1, 2}, 1, true, false}),
         volume);
  record("AvgPool3d(2, divisor_override=5)", nn::AvgPool3d(2, {.divisor_override = 5}), volume);
  record("AdaptiveAvgPool1d(3)", nn::AdaptiveAvgPool1d(3));
  record("AdaptiveAvgPool3d((3, 1, 7))", nn::AdaptiveAvgPool3d({3, 1, 7}), volume);
  record("AdaptiveMaxPool1d(3)", nn::AdaptiveMaxPool1d(3));
  record("AdaptiveMaxPool2d((4, 3))", nn::AdaptiveMaxPool2d({4, 3}), image);
  record("AdaptiveMaxPool3d((3, 1, 7))", nn::AdaptiveMaxPool3d({3, 1, 7}), volume);

  record("ConvTranspose3d(4, 2, 2)", nn::ConvTranspose3d(4, 2, 2), volume);
  record("ConvTranspose3d(4, 6, (1, 2, 3), 2, (0, 1, 1), 1, 2, False, (1, 2, 1))",
         nn::ConvTranspose3d(4, 6, {1, 2, 3}, {2, {0, 1, 1}, 1, 2, false, {1, 2, 1}}), volume);
  record("Unfold(3)", nn::Unfold(3), image);
  record("Unfold((2, 3), (2, 1), 1, (1, 2))", nn::Unfold({2, 3}, {{2, 1}, 1, {1, 2}}), image);
  record("Fold((2, 6), 2)", nn::Fold({2, 6}, 2));
  record("Fold(4, (2, 3), (2, 1), 1, (1, 2))", nn::Fold(4, {2, 3}, {{2, 1}, 1, {1, 2}}), {12, 8});

  record("PixelShuffle(2)", nn::PixelShuffle(2), image);
  record("PixelUnshuffle(3)", nn::PixelUnshuffle(3), image);
  record("Upsample((4, 11), mode='bicubic')",
         nn::Upsample({.size = {4, 11}, .mode = InterpolateMode::bicubic}), image);
  record("Upsample(scale_factor=1.5, mode='trilinear')",
         nn::Upsample({.scale_factor = {1.5}, .mode = InterpolateMode::trilinear}), volume);
  record("Upsample(4, mode='area')", nn::Upsample({.size = 4, .mode = InterpolateMode::area}),
         image);
}

}  // namespace retape::testing
