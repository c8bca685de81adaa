// RETAPE_TEST_DEVICE names the device on which the cases make their tensors.

#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdlib>

#include "retape/core/cuda.h"
#include "retape/core/generator.h"

int main(int argc, char** argv) {
  if (const char* device = std::getenv("RETAPE_TEST_DEVICE")) retape::set_default_device(device);
  // The tolerances are those of float32.
  retape::cuda::set_allow_tf32({.matmul = false, .convolution = false});
  retape::manual_seed(0);
  return doctest::Context(argc, argv).run();
}
