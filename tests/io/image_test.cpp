// tests/python/test_images.py compares the pixels with Pillow's.

#include "retape/io/image.h"

#include "io/scratch.h"
#include "support/full_disk.h"

namespace retape {
namespace {

using namespace testing;

TEST_CASE("a saved PNG comes back, whatever the tensor's strides") {
  const ScratchFolder scratch;
  for (const int64_t channels : {1, 2, 3, 4}) {
    const Tensor image = randint(0, 256, {5, 7, channels}, {.dtype = uint8}).permute({2, 1, 0});
    save_image(image, scratch.at("a.Png"));
    CHECK_SAME(load_image(scratch.at("a.Png")), image);
    CHECK_CLOSE(load_image_from_bytes(save_image_to_bytes(image / 255), {.dtype = float32}),
                image / 255);
  }
}

TEST_CASE("an image's content tells its format") {
  const ScratchFolder scratch;
  const Tensor gray = full({9, 20}, 100, {.dtype = uint8});
  save_image(gray, scratch.at("a.png"), {.format = ImageFormat::jpeg, .quality = 100});
  CHECK(contents(scratch.at("a.png")).starts_with("\xff\xd8"));
  CHECK_SAME(load_image(scratch.at("a.png"), {.mode = ImageMode::rgb}), gray.expand({3, 9, 20}));
  CHECK_ERROR(IoError, "load_image reads", load(scratch.at("a.png")));
}

TEST_CASE("images of other kinds become bytes of grey or RGB") {
  CHECK_SAME(load_image(fixture("deep.png")),
             tensor({{{0, 0, 0}, {1, 156, 255}}}, {.dtype = uint8}));
  CHECK(load_image(fixture("palette.png")).shape() == Shape{4, 18, 10});
  CHECK(load_image(fixture("turned.jpg")).shape() == Shape{3, 18, 10});
  CHECK(load_image(fixture("cmyk.jpg")).shape() == Shape{3, 10, 18});
}

TEST_CASE("a failed save_image leaves the old file") {
  const ScratchFolder scratch;
  const std::string path = scratch.write("a.jpg", "old");
  const Tensor image = rand({3, 4, 4});
  CHECK_ERROR(ShapeError, "no alpha", save_image(rand({4, 4, 4}), path));
  CHECK_ERROR(ShapeError, "1 to 4 channels", save_image(rand({8, 8, 3}), path));
  CHECK_ERROR(ShapeError, "not empty", save_image(rand({3, 0, 4}), path));
  CHECK_ERROR(ShapeError, "at most 65500", save_image(zeros({1, 65501}), path));
  CHECK_ERROR(DTypeError, "int64", save_image(image.to(int64), path));
  CHECK_ERROR(ValueError, "from 1 to 100", save_image(image, path, {.quality = 0}));
  CHECK_ERROR(ValueError, "only a JPEG", save_image_to_bytes(image, {.quality = 90}));
  CHECK_ERROR(ValueError, "a.gif: the path must end", save_image(image, scratch.at("a.gif")));
  CHECK_ERROR(IoError, "save_image: ", save_image(image, scratch.at("absent/a.png")));
  CHECK(survives_full_disk(path, [&] { save_image(image, path); }));
  CHECK(contents(path) == "old");
}

TEST_CASE("load_image and make_grid check their arguments") {
  CHECK_ERROR(IoError, "absent.png: No such file", load_image("absent.png"));
  CHECK_ERROR(DTypeError, "int32", load_image(fixture("deep.png"), {.dtype = int32}));
  CHECK_ERROR(IoError, "deep.png: the image is too large",
              load_image(fixture("deep.png"), {.max_pixels = 5}));
  CHECK_ERROR(ShapeError, "make_grid", make_grid(ones({3})));
  CHECK_ERROR(ValueError, "nrow", make_grid(ones({2, 1, 3, 3}), {.nrow = 0}));
  CHECK_ERROR(ValueError, "must rise",
              make_grid(ones({3, 3}), {.normalize = true, .value_range = {{1, 0}}}));
}

}  // namespace
}  // namespace retape
