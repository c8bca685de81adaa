#include "io/scratch.h"

namespace retape {
namespace {

using namespace testing;

struct Shards : ScratchFolder {
  Shards() {
    save({{"a", tensor(1)}, {"both", tensor(2)}}, at("1.safetensors"));
    save({{"b", tensor(3)}, {"both", tensor(4)}, {"unlisted", tensor(5)}}, at("2.pt"));
  }

  StateDict indexed(const std::string& map) const {
    return load(
        write("index.json", "\xef\xbb\xbf\r\n{\"metadata\": {}, \"weight_map\": {" + map + "}}"));
  }
};

TEST_CASE_FIXTURE(Shards, "an index gives the tensors of all its shards") {
  const StateDict state =
      indexed(R"("a": "1.safetensors", "b": "2.pt", "both": "./1.safetensors")");
  CHECK(names(state) == Names{"a", "both", "b", "unlisted"});
  CHECK(state["both"].item<int>() == 2);
  CHECK(state["b"].item<int>() == 3);
}

TEST_CASE_FIXTURE(Shards, "an index that does not fit its folder is refused") {
  CHECK_ERROR(IoError, R"("c" in "2.pt", which has no such tensor)", indexed(R"("c": "2.pt")"));
  CHECK_ERROR(IoError, "3.pt: No such file", indexed(R"("c": "3.pt")"));
  CHECK_ERROR(IoError, "no file in its folder", indexed(R"("b": "in/../../2.pt")"));
  CHECK_ERROR(IoError, "no file in its folder", indexed(R"("b": ")" + at("2.pt") + "\""));
  CHECK_ERROR(IoError, "lists it as a shard", indexed(R"("b": "index.json")"));
  write("lfs", "version https://git-lfs.github.com/spec/v1");
  CHECK_ERROR(IoError, "lfs: it is a Git LFS pointer", indexed(R"("b": "lfs")"));
  CHECK_ERROR(IoError, "by its path", load_from_bytes(contents(at("index.json"))));
  CHECK_ERROR(IoError, "weight_map", load(write("config.json", R"({"layers": 12})")));
}

}  // namespace
}  // namespace retape
