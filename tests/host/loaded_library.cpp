// A host's plugin that uses retape, even while the loader runs its constructor.

#include <string_view>

#include "model.h"
#include "process.h"

namespace {

using namespace retape::testing;

[[gnu::constructor]] void start() {
  const char* first_op = std::getenv("TRAIN_WHILE_LOADING");
  if (!first_op) return;
  retape::set_num_threads(3);
  // The first op that oneDNN computes makes it call the loader.
  if (std::string_view(first_op) == "product") {
    const retape::Tensor x = retape::ones({512, 512});
    expect((matmul(x, x) == 512).all().item<bool>(), "a library's constructor multiplies");
  }
  expect(learns(), "a library's constructor trains");
}

}  // namespace

extern "C" bool library_learns() { return learns(); }
