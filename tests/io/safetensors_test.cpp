#include "io/scratch.h"

namespace retape {
namespace {

using namespace testing;

StateDict parse(const std::string& json, const std::string& data = "") {
  return load_from_bytes(little_endian(json.size(), 8) + json + data);
}

std::string entry(const char* name, const char* dtype, const char* shape, int begin, int end) {
  return fmt::format(R"("{}":{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})", name, dtype,
                     shape, begin, end);
}

StateDict parse_one(const char* dtype, const char* shape, int end, const std::string& data) {
  return parse("{" + entry("x", dtype, shape, 0, end) + "}", data);
}

TEST_CASE("a file from the safetensors package loads") {
  const StateDict state = load(fixture("weights.safetensors"));
  CHECK_SAME(state["w"], arange(6).view({2, 3}).to(bfloat16));
  CHECK_SAME(state["n"], tensor(7));
  CHECK_SAME(state["none"], ones({0, 2}));
  CHECK(state.metadata("format") == "pt");
}

TEST_CASE("safetensors is written with wide dtypes first, after a padded header") {
  const std::string json =
      "{" + entry("a", "U8", "1", 2, 3) + "," + entry("b", "I16", "", 0, 2) + "}       ";
  CHECK(save_to_bytes({{"a", tensor({9}).to(uint8)}, {"b", tensor(258).to(int16)}}) ==
        little_endian(112, 8) + json + "\2\1\x09");
}

TEST_CASE("safetensors that other writers may make load") {
  const StateDict misaligned = parse(
      "{" + entry("b", "I16", "1", 1, 3) + "," + entry("a", "BOOL", "", 0, 1) + "}", "\x07\2\1");
  CHECK(misaligned["b"].item<int>() == 258);
  CHECK(*static_cast<char*>(misaligned["a"].data_ptr()) == 1);

  const StateDict loose = parse(R"({"__metadata__": null, "\u00e9": {"data_offsets": [0, 1],
      "more": {"shape": [[-1.5]]}, "shape": [], "dtype": "I8"}})",
                                "\xff");
  CHECK(loose["é"].item<int>() == -1);
  // This header's length begins as a pickle does.
  CHECK(parse("{}" + std::string(0x280 - 2, ' ')).empty());
}

TEST_CASE("unsigned tensors widen, and another dtype throws only when it is used") {
  const StateDict state =
      parse("{" + entry("f8", "F8_E4M3", "1", 0, 1) + "," + entry("u", "U16", "", 1, 3) + "}",
            "?\xff\xff");
  CHECK_SAME(state["u"], tensor(65535).to(int32));
  CHECK_ERROR(IoError, R"("F8_E4M3", which retape lacks)", state["f8"]);
}

TEST_CASE("what Python nested flattens as it does in PyTorch's format") {
  for (const char* name : {"nested.safetensors", "nested.npz"}) {
    const StateDict state = load(fixture(name));
    CHECK(names(state) == Names{"model.weight", "again", "row", "plain.1.1", "plain.2.1",
                                "plain.3.0", "losses.0", "losses.1", "counts", "epoch"});
    CHECK(state.metadata() ==
          std::vector<StateDict::Note>{{"plain.2.0", "0x400000000000000000"}, {"name", "naïve"}});
    CHECK_SAME(state["row"], tensor({3.0, 4.0, 5.0}));
    CHECK_FALSE(state["again"].requires_grad());
  }
}

TEST_CASE("a structure that cannot be followed leaves the entries") {
  const auto with = [](const std::string& structure) {
    const StateDict state = parse(R"({"__metadata__":{"retape-structure":")" + structure +
                                      R"("},)" + entry("w", "U8", "", 0, 1) + "}",
                                  "\7");
    CHECK(state["w"].item<int>() == 7);
    return state.unreadable().at(0).second;
  };
  CHECK(with(R"({\"version\":2})").ends_with("a later release of retape wrote it"));
  CHECK(with("[[[").find("not valid JSON") != std::string::npos);
  CHECK(with(R"({\"version\":1,\"value\":null,\"blocks\":[],\"copies\":{}})")
            .ends_with(R"(no place for the entry "w")"));
}

TEST_CASE("a safetensors header must agree with the data") {
  CHECK_ERROR(IoError, "does not match its bytes 0 to 4", parse_one("F32", "2", 4, "abcd"));
  CHECK_ERROR(IoError, R"(inside tensor "x")", parse_one("U8", "4", 4, "abc"));
  CHECK_ERROR(IoError, "goes on for 1 bytes", parse_one("U8", "2", 2, "abc"));
  CHECK_ERROR(IoError, "does not match", parse_one("F32", "4294967296,4294967296", 0, ""));
  const auto with_second = [](const char* name, int begin) {
    return parse(
        "{" + entry("a", "U8", "2", 0, 2) + "," + entry(name, "U8", "1", begin, begin + 1) + "}",
        "abc");
  };
  CHECK_ERROR(IoError, "starts at byte 1", with_second("b", 1));
  CHECK_ERROR(IoError, "starts at byte 3", with_second("b", 3));
  CHECK_ERROR(IoError, R"(two tensors named "a")", with_second("a", 2));
}

TEST_CASE("a safetensors header alone claims no memory") {
  CHECK_ERROR(IoError, "truncated", parse(R"({"x":{"dtype":"U8","shape":[4611686018427387904],
      "data_offsets":[0,4611686018427387904]}})"));
  CHECK_ERROR(IoError, "truncated", load_from_bytes(little_endian(99'999'999, 8) + "{}"));
  CHECK_ERROR(IoError, "limit is 100000000", load_from_bytes(little_endian(1ULL << 40, 8) + "{}"));
}

TEST_CASE("a malformed safetensors header is refused with the place") {
  CHECK_ERROR(IoError, "not valid JSON at byte 6", parse(R"({"x":})"));
  CHECK_ERROR(IoError, "not valid JSON", parse("{\"\xff\":{}}"));
  CHECK_ERROR(IoError, R"(a number for "x")", parse(R"({"x":1})"));
  CHECK_ERROR(IoError, "needs a dtype", parse(R"({"x":{"shape":[]}})"));
  CHECK_ERROR(IoError, R"("shape" twice)", parse(R"({"x":{"shape":[],"shape":[]}})"));
  CHECK_ERROR(IoError, R"(negative number in "shape")", parse_one("U8", "-1", 0, ""));
  CHECK_ERROR(IoError, "no 64-bit integer", parse_one("U8", "1.0", 1, "a"));
  CHECK_ERROR(IoError, "too large", parse_one("U8", "9223372036854775808", 1, "a"));
  CHECK_ERROR(IoError, "a list", parse_one("U8", "[1]", 1, "a"));
  CHECK_ERROR(IoError, R"(a number in "k")", parse(R"({"__metadata__":{"k":1}})"));
  CHECK_ERROR(IoError, R"("k" twice)", parse(R"({"__metadata__":{"k":"a","k":"b"}})"));
  CHECK_ERROR(IoError, "more than 64 deep", parse(R"({"x":{"y":)" + std::string(100'000, '[')));
}

TEST_CASE("mapped tensors keep their writes private, and outlive their file") {
  const ScratchFolder folder;
  const std::string path = folder.at("mapped.safetensors");
  save({{"a", arange(5000)}, {"none", ones(0)}, {"flags", tensor({true, false})}}, path);
  const Tensor kept = load(path, {.mmap = true})["a"];
  CHECK(kept.impl().storage->is_borrowed());
  CHECK_SAME(load(path, {.mmap = true})["flags"], tensor({true, false}));
  kept[0] = 7;
  CHECK_SAME(load(path)["a"], arange(5000));
  save({{"other", ones(1)}}, path);
  CHECK(kept.sum().item<int64_t>() == 7 + 4999 * 2500);

  const std::string json = "{" + entry("a", "I16", "1", 0, 2) + "} ";
  REQUIRE(json.size() % 2 == 1);
  folder.write("mapped.safetensors", little_endian(json.size(), 8) + json + "\2\1");
  const Tensor misaligned = load(path, {.mmap = true})["a"];
  CHECK_FALSE(misaligned.impl().storage->is_borrowed());
  CHECK(misaligned.item<int>() == 258);
}

}  // namespace
}  // namespace retape
