#include "retape/kernels/random.h"

#include "capture.h"
#include "install.h"
#include "launch.h"

namespace retape::cuda_backend {
namespace {

void generate(gpu::Distribution kind, const Tensor& result, Generator& generator, int64_t low = 0,
              uint64_t range = 0) {
  const int64_t blocks = kernels::philox_blocks(result);
  gpu::RandomArguments arguments{result.data_ptr(), result.numel(), {}, nullptr, low, range};
  if (Recording* recording = Recording::in_progress()) {
    const auto [replayed, offset] = recording->reserve(generator, blocks);
    arguments.replayed = replayed;
    arguments.start.offset = offset;
  } else {
    const auto [seed, offset] = generator.reserve(blocks);
    arguments.start = {seed, offset};
  }
  launch_over(OnDevice(result), {"random.h", "Random", result.dtype(), kind}, blocks, arguments);
}

void uniform(const Tensor& result, Generator& generator) {
  generate(gpu::uniform, result, generator);
}

void normal(const Tensor& result, Generator& generator) {
  generate(gpu::normal, result, generator);
}

void random_integers(const Tensor& result, Generator& generator, int64_t low, uint64_t range) {
  generate(gpu::integers, result, generator, low, range);
}

}  // namespace

void install_random() {
  kernels::uniform.set(DeviceType::cuda, uniform);
  kernels::normal.set(DeviceType::cuda, normal);
  kernels::random_integers.set(DeviceType::cuda, random_integers);
}

}  // namespace retape::cuda_backend
