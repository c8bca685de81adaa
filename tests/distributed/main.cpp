// RETAPE_TEST_DEVICE names the device on which the cases make their tensors.

#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdlib>
#include <string>

#include "retape/core/generator.h"
#include "retape/distributed.h"

int main(int argc, char** argv) {
  retape::distributed::init({.timeout = 300});
  // Ranks that had not found each other would each pass, as worlds of one.
  const char* launched = std::getenv("OMPI_COMM_WORLD_SIZE");
  if (std::to_string(retape::distributed::world_size()) != (launched ? launched : "1")) return 1;
  if (const char* device = std::getenv("RETAPE_TEST_DEVICE")) retape::set_default_device(device);
  retape::manual_seed(0);
  return doctest::Context(argc, argv).run();
}
