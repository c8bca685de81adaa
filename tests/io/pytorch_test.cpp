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
  CHECK_ERROR(IoError, "torch.jit.load(path).state_dict()",
              unpickle("N", {{"x/constants.pkl", ""}}));
  CHECK_ERROR(IoError, "torch.export.load(path)",
              load_from_bytes(zipped({{"x/archive_format", "pt2"}})));
}

TEST_CASE("objects flatten as inert data, or throw only when they are used") {
  StateDict state = load(fixture("object.pt"));
  CHECK(names(state) == Names{"args.lr", "w", "extras.0.0", "extras.1", "extras.2", "extras.3",
                              "extras.4", "wide"});
  CHECK(state.metadata("args.folder") == "/runs/a");
  CHECK(state.metadata("extras.5")->starts_with("2."));
  CHECK_SAME(state["extras.1"], tensor({97, 98}).to(uint8));
  CHECK_SAME(state["extras.2"], full({}, std::complex<double>(0, 2), {.dtype = complex128}));
  CHECK_SAME(state["extras.3"], tensor(0.5));
  CHECK_SAME(state["extras.4"], arange(6).view({2, 3}).to(int32));
  CHECK_SAME(state["wide"], tensor({int64_t{UINT32_MAX}}));

  REQUIRE(state.unreadable().size() == 2);
  CHECK_ERROR(IoError, "float8_e5m2", state["narrow"]);
  CHECK_ERROR(IoError, "ReLU", state["net.weight"]);
  CHECK_ERROR(IoError, "ReLU", state.under("net."));
  CHECK_ERROR(IoError, "ReLU", state.metadata("net"));
  CHECK_ERROR(IoError, R"("net" would be lost)", save_to_bytes(state));
  CHECK((state.erase("net") && state.erase("narrow")));
  CHECK(load_from_bytes(save_to_bytes(state, {FileFormat::npz})).size() == state.size());
}

TEST_CASE("an OrderedDict may be given a dict") {
  const std::string given = "ccollections\nOrderedDict\n}" + text("a") + "K\1K\2\x86s\x85R";
  CHECK(names(unpickle(given + text("b") + "K\3s")) == Names{"a.0", "a.1", "b"});
}

TEST_CASE("a call is never made") {
  CHECK_ERROR(IoError, "builtins.print", unpickle("cbuiltins\nprint\n" + text("a") + "\x85R"));
  CHECK_ERROR(IoError, "builtins.print", unpickle(text("builtins") + text("print") + "\x93"));
  CHECK_ERROR(IoError, "opcode 0x69 at byte 3", unpickle("(ibuiltins\nprint\n"));
  CHECK_ERROR(IoError, "sparse", unpickle("ctorch._utils\n_rebuild_sparse_tensor\n)R"));
}

TEST_CASE("the format before PyTorch 1.6 loads") {
  const StateDict state = load(fixture("legacy.pt"));
  CHECK(names(state) == Names{"model.w", "model.n", "row"});
  CHECK_SAME(state["model.w"], arange(6.0).view({2, 3}).t());
  CHECK_SAME(state["model.n"], tensor(7));
  state["row"].zero_();
  CHECK(state["model.w"].sum().item<int>() == 3);
}

TEST_CASE("so does what Python 2 and the first releases wrote in it") {
  const auto string = [](const std::string& value) {
    return "U" + little_endian(value.size(), 1) + value;
  };
  const auto layout = [&](const std::string& part) {
    return "((" + string("storage") + "ctorch\nShortStorage\n" + string("77") + string("cuda:0") +
           "I4\n" + part + "tQK\1" + tuple({2}) + tuple({1}) + "t";
  };
  const std::string called = "ctorch._utils\n_rebuild_tensor\n" + layout("N") + "R";
  const std::string built = "ctorch\nShortTensor\n)R" + layout(string("78") + "K\1K\3\x87") + "b";
  const std::string parameter = "ctorch.nn.parameter\nParameter\n" + called + "\x85R)b";
  const std::string pairs = "](](" + string("a") + called + "e](" + string("b") + built + "e](" +
                            string("c") + parameter + "ee";
  const StateDict state = load_from_bytes(
      contents(fixture("legacy.pt")).substr(0, 21) + "\x80\2}.\x80\2ccollections\nOrderedDict\n" +
      pairs + "\x85R.\x80\2]" + string("77") + "a." + little_endian(4, 8) + "\1\0\2\0\3\0\4\0"s);
  CHECK(values(state["a"]) == Values{2, 3});
  CHECK(values(state["b"]) == Values{3, 4});
  CHECK(values(state["c"]) == Values{2, 3});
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

TEST_CASE("nesting, cycles, repeated references and clashing names cost only their own entry") {
  const auto beside_weights = [](const std::string& entries) {
    const StateDict state = unpickle("}(" + entries + text("w") + view(0, {2}, {1}) + "u");
    CHECK(values(state["w"]) == Values{1, 2});
    return state.unreadable().empty() ? "" : state.unreadable()[0].second;
  };
  CHECK(beside_weights(text("a") + "K\1" + std::string(200, '\x85')).empty());
  CHECK(beside_weights(text("a") + "N" + std::string(200'000, '\x85')) ==
        "it is nested more than 200 deep");
  CHECK(beside_weights(text("a") + "]q\1h\1a") == "it contains itself");
  std::string doubling = "N";
  for (int level = 0; level < 60; ++level) doubling += "q\1h\1\x86";
  CHECK(beside_weights(text("a") + doubling) == "it flattens to too many names and values");
  CHECK(beside_weights(text("a.0") + "K\1" + text("a") + "K\2\x85") ==
        "several of the file's values flatten to this name");
  CHECK(beside_weights(text("a") + text("\xc0\x80")) == "it is a string that is not valid Unicode");
  CHECK(names(unpickle("}()K\1NK\2u")) == Names{"#0", "None"});
}

TEST_CASE("a damaged pickle is refused") {
  CHECK_ERROR(IoError, "stack is empty", unpickle("N(\x85"));
  CHECK_ERROR(IoError, "a mark is missing", unpickle("Nt"));
  CHECK_ERROR(IoError, "has not given", unpickle("h\1"));
  CHECK_ERROR(IoError, "truncated", unpickle("X\xff\xff\xff\xff"));
  CHECK_ERROR(IoError, "truncated", unpickle("ctorch"));
  CHECK_ERROR(IoError, "cannot take the items", unpickle("}(Nu"));
  CHECK_ERROR(IoError, "one object", unpickle("NN"));
  CHECK_ERROR(IoError, "no tensor", unpickle("ctorch._utils\n_rebuild_parameter\nN\x88N\x87R"));
  CHECK_ERROR(IoError, "neither a dict nor pairs",
              unpickle("ccollections\nOrderedDict\n]K\1a\x85R"));
  CHECK_ERROR(IoError, "a call is malformed", unpickle("N)R"));
  std::string copies =
      "(c_codecs\nencode\nq\1" + text(std::string(100'000, 'a')) + text("latin1") + "\x86q\2R";
  for (int copy = 0; copy < 100; ++copy) copies += "h\1h\2R";
  CHECK_ERROR(IoError, "repeats one value too often", unpickle(copies + "t"));
}

}  // namespace
}  // namespace retape
