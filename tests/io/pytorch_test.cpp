#include <complex>

#include "io/scratch.h"

namespace retape {
namespace {

using namespace testing;

StateDict unpickle(const std::string& opcodes, std::vector<ZipFile> files = {}) {
  files.insert(files.begin(), {"x/data.pkl", "\x80\2" + opcodes + "."});
  files.push_back({"x/data/0", "\1\0\2\0\3\0\4\0"s});
  return load_from_bytes(zipped(files));
}

std::string text(const std::string& value) { return "X" + little_endian(value.size(), 4) + value; }
std::string integer(int64_t value) { return "\x8a\x08" + little_endian(value, 8); }

std::string tuple(const Shape& values) {
  std::string opcodes = "(";
  for (const int64_t value : values) opcodes += integer(value);
  return opcodes + "t";
}

/// A view of the four int16s that `unpickle` stores.
std::string view(int64_t offset, const Shape& shape, const Strides& strides, int64_t elements = 4,
                 const std::string& key = "0") {
  return "ctorch._utils\n_rebuild_tensor_v2\n((" + text("storage") + "ctorch\nShortStorage\n" +
         text(key) + text("cpu") + integer(elements) + "tQ" + integer(offset) + tuple(shape) +
         tuple(strides) + "\x89NtR";
}

TEST_CASE("a nested checkpoint flattens to dotted names") {
  const StateDict state = load(fixture("checkpoint.pt"));
  CHECK(names(state) == Names{"model.weight", "views.0", "views.1", "views.2",
                              "optimizer.state.0.step", "optimizer.betas.0", "optimizer.betas.1",
                              "milestones.30", "settings.0.0", "settings.4", "epoch"});
  CHECK(state.metadata() == std::vector<StateDict::Note>{{"settings.1", "cuda:1"},
                                                         {"settings.2", "torch.float16"},
                                                         {"seed", "0xffffffffffffffff"},
                                                         {"name", "naïve"}});
  CHECK_SAME(state["model.weight"], arange(6.0).view({2, 3}).t());
  CHECK_SAME(state["views.0"], tensor({2.0, 3.0, 4.0}));
  CHECK_SAME(state["views.1"], ones({2, 2}));
  CHECK_SAME(state["views.2"], full({1}, std::complex<float>(1, -2)));
  CHECK_SAME(state["optimizer.betas.1"], tensor(0.999, {.dtype = float64}));
  CHECK_SAME(state["settings.4"], tensor(true));
  CHECK_SAME(state["epoch"], tensor(-70000));

  state["views.0"].zero_();  // it shares its storage, as it did when it was saved
  CHECK(state["model.weight"].sum().item<int>() == 6);
}

TEST_CASE("a lone tensor, a later protocol and the other byte order load") {
  CHECK_SAME(load_tensor(fixture("protocol5.pt")), tensor({1, 2}).to(int8));
  CHECK(values(unpickle(view(1, {2}, {2}))[""]) == Values{2, 4});
  CHECK(values(unpickle(view(1, {2}, {2}), {{"x/byteorder", "big"}})[""]) == Values{512, 1024});
}

TEST_CASE("what is not weights gets the line of Python that exports them") {
  CHECK_ERROR(IoError, "torch.save(model.state_dict()", load(fixture("whole_model.pt")));
  CHECK_ERROR(IoError, "argparse.Namespace", load(fixture("object.pt")));
  CHECK_ERROR(IoError, "torch.save(torch.load(path)", load(fixture("legacy.pt")));
  CHECK_ERROR(IoError, "torch.jit.load(path).state_dict()",
              unpickle("N", {{"x/constants.pkl", ""}}));
}

TEST_CASE("only listed opcodes and globals are accepted") {
  CHECK_ERROR(IoError, "builtins.print", unpickle("cbuiltins\nprint\n" + text("a") + "\x85R"));
  CHECK_ERROR(IoError, "builtins.print", unpickle(text("builtins") + text("print") + "\x93"));
  CHECK_ERROR(IoError, "opcode 0x69 at byte 3", unpickle("(ibuiltins\nprint\n"));
  CHECK_ERROR(IoError, "cannot be read", unpickle("ctorch\nFloatStorage\n)R"));
  CHECK_ERROR(IoError, "uint16", unpickle("ctorch._utils\n_rebuild_tensor_v3\n"));
  CHECK_ERROR(IoError, "sparse", unpickle("ctorch._utils\n_rebuild_sparse_tensor\n"));
}

TEST_CASE("a tensor must lie inside its storage") {
  CHECK_ERROR(IoError, "beyond its storage", unpickle(view(1, {4}, {1})));
  CHECK_ERROR(IoError, "beyond its storage", unpickle(view(4, {}, {})));
  CHECK_ERROR(IoError, "beyond its storage", unpickle(view(0, {5}, {int64_t{1} << 62})));
  CHECK_ERROR(IoError, "negative", unpickle(view(3, {2}, {-1})));
  CHECK_ERROR(IoError, "a stride for each size", unpickle(view(0, {2}, {})));
  CHECK_ERROR(IoError, "larger than a tensor can be",
              unpickle(view(0, {int64_t{1} << 62, 2}, {0, 0})));
  CHECK_ERROR(IoError, "not that of its bytes", unpickle(view(0, {1}, {1}, int64_t{1} << 60)));
  CHECK_ERROR(IoError, "disagrees", unpickle(view(0, {1}, {1}) + view(5, {1}, {1}, 9) + "\x86"));
  CHECK_ERROR(IoError, R"(lacks "x/data/1")", unpickle(view(0, {1}, {1}, 4, "1")));
  CHECK(unpickle(view(9, {0, 2}, {2, 1}))[""].shape() == Shape{0, 2});
}

TEST_CASE("nesting, cycles and repeated references are bounded") {
  CHECK(unpickle("K\1" + std::string(64, '\x85')).size() == 1);
  CHECK_ERROR(IoError, "more than 64 deep", unpickle("N" + std::string(200'000, '\x85')));
  CHECK_ERROR(IoError, "more than 64 deep", unpickle("]q\1h\1a"));
  std::string doubling = "N";
  for (int level = 0; level < 60; ++level) doubling += "q\1h\1\x86";
  CHECK_ERROR(IoError, "too many names and values", unpickle(doubling));
}

TEST_CASE("a damaged pickle is refused") {
  CHECK_ERROR(IoError, "stack is empty", unpickle("N(\x85"));
  CHECK_ERROR(IoError, "a mark is missing", unpickle("Nt"));
  CHECK_ERROR(IoError, "has not given", unpickle("h\1"));
  CHECK_ERROR(IoError, "truncated", unpickle("X\xff\xff\xff\xff"));
  CHECK_ERROR(IoError, "truncated", unpickle("ctorch"));
  CHECK_ERROR(IoError, "cannot take the items", unpickle("}(Nu"));
  CHECK_ERROR(IoError, "one object", unpickle("NN"));
  CHECK_ERROR(IoError, "not UTF-8", unpickle(text("\xc0\x80")));
  CHECK_ERROR(IoError, "neither a string nor a number", unpickle("})Ns"));
  CHECK_ERROR(IoError, R"(flatten to the name "a.0")",
              unpickle("}(" + text("a.0") + "K\1" + text("a") + "K\2\x85u"));
}

}  // namespace
}  // namespace retape
