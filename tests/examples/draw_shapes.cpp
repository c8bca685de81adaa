// Fills a folder with noisy discs, rings and crosses in many sizes, colours and formats.
// usage: draw_shapes FOLDER

#include <retape/io/image.h>
#include <retape/tensor.h>

#include <filesystem>

namespace rt = retape;

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  rt::manual_seed(0);
  for (const std::string shape : {"cross", "disc", "ring"}) {
    const std::string folder = argv[1] + ("/" + shape);
    std::filesystem::create_directories(folder);
    for (int i = 0; i < 100; ++i) {
      const int height = 24 + i % 37;
      const int width = height + i % 7;
      const rt::Tensor y = (rt::linspace(-1, 1, height).unsqueeze(1) + rt::randn({}) / 10).abs();
      const rt::Tensor x = (rt::linspace(-1, 1, width) + rt::randn({}) / 10).abs();
      const rt::Tensor radius = x.hypot(y);
      rt::Tensor inside = radius < 0.6;
      if (shape == "ring") inside = inside.logical_and(radius > 0.4);
      if (shape == "cross") inside = inside.logical_and(x.minimum(y) < 0.15);

      const char* endings[] = {"png", "jpg", "PNG", "JPEG"};
      const int channels = i % 2 == 0 ? 1 + i / 2 % 4 : (i % 3 == 0 ? 1 : 3);
      const rt::Tensor image = inside * (0.4 + 0.3 * rt::rand({channels, 1, 1})) +
                               0.3 * rt::rand({channels, height, width});
      rt::save_image(image, fmt::format("{}/{}.{}", folder, i, endings[i % 4]));
    }
  }
}
