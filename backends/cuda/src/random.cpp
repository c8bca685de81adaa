#include "retape/kernels/random.h"

#include "capture.h"
#include "launch.h"

namespace retape::cuda_backend {
namespace {

void draw(const Kernel& kernel, int64_t blocks, const Tensor& result, Generator& generator,
          int64_t low, uint64_t range) {
  gpu::RandomArguments arguments{result.data_ptr(), result.numel(), {}, nullptr, low, range};
  if (CapturedGraph* recording = CapturedGraph::in_progress()) {
    const auto [replayed, offset] = recording->reserve(generator, blocks);
    arguments.replayed = replayed;
    arguments.start.offset = offset;
  } else {
    const auto [seed, offset] = generator.reserve(blocks);
    arguments.start = {seed, offset};
  }
  launch_over(OnDevice(result), kernel, blocks, arguments);
}

void generate(gpu::Distribution kind, const Tensor& result, Generator& generator, int64_t low = 0,
              uint64_t range = 0) {
  draw({"random.h", "Random", result.dtype(), kind}, kernels::philox_blocks(result), result,
       generator, low, range);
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

void bernoulli(const Tensor& values, Generator& generator) {
  draw({"random.h", "Bernoulli"}, kernels::philox_blocks(values), values, generator, 0, 0);
}

void poisson(const Tensor& rates, Generator& generator) {
  draw({"random.h", "Rejection", 0}, rates.numel(), rates, generator, 0, 0);
}

void standard_gamma(const Tensor& concentrations, Generator& generator) {
  draw({"random.h", "Rejection", 1}, concentrations.numel(), concentrations, generator, 0, 0);
}

void random_mask(const Tensor& result, Generator& generator, double probability) {
  draw({"random.h", "RandomMask"}, kernels::mask_blocks(result), result, generator, 0,
       kernels::mask_threshold(probability));
}

}  // namespace

void install_random() {
  kernels::uniform.set(DeviceType::cuda, uniform);
  kernels::normal.set(DeviceType::cuda, normal);
  kernels::random_integers.set(DeviceType::cuda, random_integers);
  kernels::bernoulli.set(DeviceType::cuda, bernoulli);
  kernels::poisson.set(DeviceType::cuda, poisson);
  kernels::standard_gamma.set(DeviceType::cuda, standard_gamma);
  kernels::random_mask.set(DeviceType::cuda, random_mask);
}

}  // namespace retape::cuda_backend
