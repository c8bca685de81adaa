// A host's plugin that uses retape, even while the loader runs its constructor.

#include "model.h"
#include "process.h"

namespace {

using namespace retape::testing;

[[gnu::constructor]] void start() {
  if (!std::getenv("TRAIN_WHILE_LOADING")) return;
  retape::set_num_threads(3);
  expect(learns(), "a library's constructor trains");
}

}  // namespace

extern "C" bool library_learns() { return learns(); }
