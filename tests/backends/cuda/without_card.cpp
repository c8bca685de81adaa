// What a program sees when the plugin is there and a card is not.

#include <retape/tensor.h>

#include <fstream>
#include <iterator>

namespace rt = retape;

namespace {

bool has_mapped(std::string_view library) {
  std::ifstream maps("/proc/self/maps");
  return std::string(std::istreambuf_iterator<char>(maps), {}).find(library) != std::string::npos;
}

std::string reason() {
  try {
    rt::ones(1, {.device = "cuda"});
  } catch (const rt::DeviceError& error) {
    return error.what();
  }
  return "";
}

}  // namespace

int main() {
  int failures = 0;
  const auto expect = [&](bool holds, const char* what) {
    if (!holds) fmt::print("not so: {}\n", what);
    failures += holds ? 0 : 1;
  };
  rt::manual_seed(0);
  const auto x = rt::randn({8, 8}, {.requires_grad = true});
  rt::matmul(x, x).sum().backward();
  expect(has_mapped("libretape_cpu"), "the CPU plugin shows in the memory map");
  expect(!has_mapped("/libcu") && !has_mapped("libretape_cuda"), "CPU work maps nothing of CUDA");
  expect(!rt::cuda::is_available(), "CUDA is not available");
  expect(reason().starts_with("cuda is not available: "), "asking for the device says why");
  expect(!has_mapped("libcublas") && !has_mapped("libcudnn") && !has_mapped("libnvrtc"),
         "the large libraries stay unloaded");
  return failures;
}
