// A program that sets no seed. It prints the seed that it got, which must differ from run to run.

#include "process.h"
#include "retape/retape.h"

namespace rt = retape;
using rt::testing::expect;
using rt::testing::failure_in_child;

namespace {

std::vector<int64_t> split(rt::Generator* generator = nullptr) {
  const rt::data::TensorDataset numbers({rt::arange(30)});
  return rt::data::random_split(numbers, {20, 10}, {generator})[1].indices();
}

bool child_has_seed(uint64_t seed) {
  return failure_in_child([&] { return rt::initial_seed() == seed; }).empty();
}

}  // namespace

int main() {
  const rt::Tensor drawn = rt::rand({8});
  const uint64_t seed = rt::initial_seed();
  rt::Generator zero(0);
  const std::vector<int64_t> fixed = split(&zero);
  expect(split() == fixed, "an unseeded split has the fixed seed");
  expect(failure_in_child([&] { return rt::initial_seed() != seed && split() == fixed; }).empty(),
         "a forked child has a seed of its own, and the same split");

  rt::default_generator().set_state({5, 100});
  expect(split() == fixed, "a restored state leaves the split as it is");
  expect(child_has_seed(5), "a forked child keeps a restored seed that was chosen");

  rt::manual_seed(seed);
  expect(rt::equal(rt::rand({8}), drawn) && split() == fixed, "the seed repeats the run");
  expect(child_has_seed(seed), "a forked child keeps a seed that was set");

  rt::manual_seed(5);
  rt::Generator five(5);
  expect(split() == split(&five), "a chosen seed decides the split");
  fmt::print("{}\n", seed);
}
