
#include "support/check.h"

namespace retape {
namespace {

TEST_CASE("device names parse and print") {
  CHECK(Device("cpu") == Device());
  CHECK(Device("cpu:0") == Device());
  CHECK(Device("cuda") == Device(DeviceType::cuda, 0));
  CHECK(Device(std::string("cuda:12")).index() == 12);
  CHECK(fmt::format("{} {}", Device(), Device("cuda")) == "cpu cuda:0");
}

TEST_CASE("anything else is no device") {
  for (const char* name : {"", "gpu", "CPU", " cpu", "cuda:", "cuda:x", "cuda:1x", "cuda:1:2", ":0",
                           "cuda:-1", "cuda:256", "cuda:99999999999", "cpu:1"}) {
    CAPTURE(std::string(name));
    CHECK_ERROR(DeviceError, "device: ", Device(name).index());
  }
}

}  // namespace
}  // namespace retape
