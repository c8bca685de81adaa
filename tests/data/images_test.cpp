#include "retape/data/images.h"

#include "io/scratch.h"
#include "retape/data/data_loader.h"

namespace retape {
namespace {

using namespace testing;

TEST_CASE("an ImageFolder gives images and the numbers of their classes") {
  const OnHost host;
  const ScratchFolder scratch;
  for (const char* name : {"cat", "dog"}) std::filesystem::create_directory(scratch.at(name));
  save_image(full({4, 6}, 10, {.dtype = uint8}), scratch.at("dog/a.PNG"));
  save_image(full({4, 9, 3}, 20, {.dtype = uint8}), scratch.at("cat/b.png"));
  scratch.write("cat/notes.txt", "");

  const data::ImageFolder plain(scratch.folder);
  CHECK(plain.classes() == Names{"cat", "dog"});
  CHECK(plain.paths() == Names{scratch.at("cat/b.png"), scratch.at("dog/a.PNG")});
  CHECK(plain.skipped() == Names{scratch.at("cat/notes.txt")});
  CHECK_ERROR(IndexError, "ImageFolder", plain.get(2));
  CHECK_ERROR(ShapeError, "dog/a.PNG has shape (3, 4, 6)",
              plain.get_batch(std::vector<int64_t>{0, 1}));

  const data::ImageFolder sized(
      scratch.folder, {.size = {2, 5}, .transform = [](const Tensor& x) { return x + 1; }});
  const data::Batch batch = *data::DataLoader(sized, {.batch_size = 2}).begin();
  CHECK_SAME(batch[0], tensor({21, 11}, {.dtype = uint8}).view({2, 1, 1, 1}).expand({2, 3, 2, 5}));
  CHECK_SAME(batch[1], tensor({0, 1}));
}

TEST_CASE("random_crop draws a place for each image") {
  const Tensor image = arange(24).view({2, 3, 4});
  const Tensor crops = data::random_crop(image.expand({600, 2, 3, 4}), 2);
  const Tensor corners = crops.flatten(1).select(1, 0);
  CHECK_SAME(crops - corners.view({-1, 1, 1, 1}),
             image.narrow(1, 0, 2).narrow(2, 0, 2).expand({600, 2, 2, 2}));
  CHECK_SAME(corners.unique().values, tensor({0, 1, 2, 4, 5, 6}));
  CHECK(corners.bincount().max().item<int64_t>() < 150);

  const Tensor padded =
      data::random_crop(ones({1, 2, 2}), {3, 4}, {.pad_if_needed = true, .fill = 5});
  CHECK(padded.sum().item<double>() == 4 + 8 * 5);
  CHECK(data::random_crop(ones({0, 3, 4, 4}), 5, {.padding = 1}).shape() == Shape{0, 3, 5, 5});
  CHECK_ERROR(ShapeError, "too small", data::random_crop(image, {4, 4}));
  CHECK_ERROR(ValueError, "1, 2 or 4", data::random_crop(image, 2, {.padding = {1, 2, 3}}));
  CHECK_ERROR(ValueError, "positive", data::random_crop(image, 0));
}

TEST_CASE("the random flips draw for each image") {
  const Tensor images = arange(8).view({2, 2, 2}).expand({1000, 2, 2, 2});
  for (const int64_t dim : {2, 3}) {
    const auto flip = dim == 2 ? data::random_vertical_flip : data::random_horizontal_flip;
    const Tensor result = flip(images, {.p = 0.2});
    const Tensor flipped = (result == images.flip(dim)).all({1, 2, 3});
    CHECK_SAME((result == images).all({1, 2, 3}), flipped.logical_not());
    CHECK(std::abs(flipped.sum().item<int64_t>() - 200) < 65);
    CHECK_SAME(flip(images[0], {.p = 1}), images.flip(dim)[0]);
    CHECK_ERROR(ValueError, "from 0 to 1", flip(images, {.p = 2}));
    CHECK_ERROR(ShapeError, "channels", flip(ones({2, 2}), {}));
  }
}

TEST_CASE("normalize_images works on each channel") {
  const Tensor images = ones({2, 2, 1, 1});
  CHECK_SAME(data::normalize_images(images, {0, 2}, {4}).flatten(),
             tensor({0.25, -0.25, 0.25, -0.25}));
  CHECK_ERROR(ShapeError, "mean has 3", data::normalize_images(images, {0, 0, 0}, {1}));
  CHECK_ERROR(ValueError, "zero", data::normalize_images(images, {0}, {1, 0}));
  CHECK_ERROR(DTypeError, "255", data::normalize_images(images.to(uint8), {0}, {1}));
}

TEST_CASE("resize_and_crop takes the middle") {
  const Tensor image = arange(12.0).view({1, 2, 6});
  CHECK_SAME(data::resize_and_crop(image, 2), image.narrow(2, 2, 2));
  CHECK_CLOSE(data::resize_and_crop(image, {1, 2}), tensor({{{33.0 / 7, 44.0 / 7}}}));
  CHECK(data::resize_and_crop(ones({0, 3, 4, 4}), 2).shape() == Shape{0, 3, 2, 2});
  CHECK(data::resize_and_crop(ones({2, 2, 3, 1, 50}), {40, 2}).shape() == Shape{2, 2, 3, 40, 2});
}

}  // namespace
}  // namespace retape
