#include "io/scratch.h"

namespace retape {
namespace {

using namespace testing;

TEST_CASE("a StateDict keeps its order through replacing and erasing") {
  StateDict state = {{"b", tensor(1)}, {"a", tensor(2)}, {"c", tensor(3)}};
  state.set("b", tensor(4));
  CHECK(names(state) == Names{"b", "a", "c"});
  CHECK(state["b"].item<int>() == 4);
  CHECK(state.erase("a"));
  CHECK_FALSE(state.erase("a"));
  CHECK_FALSE(state.contains("a"));
  CHECK(state["c"].item<int>() == 3);
  state.set("a", tensor(5));
  CHECK(names(state) == Names{"b", "c", "a"});
}

TEST_CASE("a StateDict finds each of many names") {
  StateDict state;
  for (int i = 0; i < 1000; ++i) state.set(std::to_string(i), tensor(i));
  int found = 0;
  for (int i = 0; i < 1000; ++i) found += state[std::to_string(i)].item<int>() == i ? 1 : 0;
  CHECK(found == 1000);
  CHECK_FALSE(state.contains("1000"));
}

TEST_CASE("merge and under add and remove a prefix, in tensors and metadata") {
  StateDict part = {{"w", tensor(1)}};
  part.set_metadata("kind", "old");
  part.set_metadata("kind", "linear");
  StateDict whole = {{"modelled", tensor(2)}};
  whole.merge(part, "model.");
  whole.merge(whole, "copy.");
  CHECK(names(whole) == Names{"modelled", "model.w", "copy.modelled", "copy.model.w"});

  const StateDict back = whole.under("model.");
  CHECK(names(back) == Names{"w"});
  CHECK(back["w"].is_same(part["w"]));
  CHECK(back.metadata() == std::vector<StateDict::Note>{{"kind", "linear"}});
  CHECK_FALSE(back.metadata("model.kind"));
}

TEST_CASE("a StateDict refuses unknown names and undefined tensors") {
  StateDict state;
  CHECK_ERROR(IndexError, R"(is named "w")", state["w"]);
  CHECK_ERROR(ValueError, "undefined", state.set("w", Tensor()));
  CHECK(state.empty());
}

}  // namespace
}  // namespace retape
