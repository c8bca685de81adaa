#include "io/scratch.h"

namespace retape::testing {
namespace {

TEST_CASE("a .pt file that load would refuse is not written" * doctest::skip()) {
  const ScratchFolder folder;
  const std::string path = folder.at("many.pt");
  const Tensor x = tensor(1);
  StateDict state;
  const auto grow_to = [&](int64_t size) {
    while (state.size() < size) state.set(std::to_string(state.size()), x);
  };
  grow_to(850'000);
  save(state, path);
  grow_to(1'000'000);
  CHECK_ERROR(ValueError, "which load refuses", save(state, path));
  CHECK(load(path).size() == 850'000);
}

}  // namespace
}  // namespace retape::testing
