#include <complex>

#include "io/scratch.h"

namespace retape {
namespace {

using namespace testing;

std::string npy(const std::string& dict, const std::string& data, int version = 1) {
  return "\x93NUMPY" + little_endian(version, 2) +
         little_endian(dict.size(), version == 1 ? 2 : 4) + dict + data;
}

std::string array(const char* descr, const char* shape, const std::string& data) {
  return npy(fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': {}}}", descr, shape),
             data);
}

StateDict unzip(const std::vector<ZipFile>& files) { return load_from_bytes(zipped(files)); }

TEST_CASE("files from NumPy load") {
  const Tensor grid = arange(6).view({2, 3});
  const Tensor fortran = load_tensor(fixture("fortran.npy"));
  CHECK_SAME(fortran, grid.to(float32));
  CHECK(fortran.stride() == Strides{1, 2});
  CHECK_SAME(load_tensor(fixture("big_endian.npy")), grid + std::complex<float>(0, 1));
  CHECK_SAME(load_tensor(fixture("version3.npy")), tensor(2.5, {.dtype = float64}));
  for (const char* name : {"stored.npz", "deflated.npz"}) {
    const StateDict state = load(fixture(name));
    CHECK(names(state) == Names{"grid", "größe"});
    CHECK_SAME(state["grid"], grid.to(int16));
    CHECK_SAME(state["größe"], tensor({true, false}));
    CHECK(state.metadata("note") == "naïve");
  }
}

TEST_CASE("a .npy file is written as NumPy writes it") {
  std::string dict = "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }";
  dict.resize(117, ' ');
  CHECK(save_to_bytes({{"", tensor({1, 258}).to(int16)}}, {FileFormat::npy}) ==
        npy(dict + "\n", "\1\0\2\1"s));
}

TEST_CASE("a .npy header may be spelled in other ways") {
  const std::string bytes =
      npy(R"({ "shape":(1L,2L,) ,"fortran_order":False,"descr":">i2",})", "\1\2\xff\xfe", 2);
  CHECK_SAME(load_from_bytes(bytes)[""], tensor({{258, -2}}).to(int16));
}

TEST_CASE("a .npy file that retape cannot hold, or that is damaged, is refused") {
  const auto parse = [](const char* descr, const char* shape, const std::string& data = "") {
    return load_from_bytes(array(descr, shape, data));
  };
  CHECK_ERROR(IoError, "Python objects", parse("'|O'", "()"));
  CHECK_ERROR(IoError, "structured", parse("[('a', '<f4')]", "()"));
  CHECK_ERROR(IoError, R"("<u8", which retape lacks)", parse("'<u8'", "()", "abcdefgh"));
  CHECK_ERROR(IoError, "which retape lacks", parse("''", "()", "ab"));
  CHECK_ERROR(IoError, "truncated", parse("'|u1'", "(4611686018427387904,)", "ab"));
  CHECK_ERROR(IoError, "larger than a tensor can be", parse("'<f8'", "(4611686018427387904, 0)"));
  CHECK_ERROR(IoError, "goes on after", parse("'|u1'", "(1,)", "ab"));
  CHECK_ERROR(IoError, R"(expected a size at "-1,)", parse("'|u1'", "(-1,)"));
  CHECK_ERROR(IoError, "twice", parse("'|u1'", "(), 'shape': ()"));
  CHECK_ERROR(IoError, "needs descr", load_from_bytes(npy("{}", "")));
  CHECK_ERROR(IoError, "version 4.0", load_from_bytes(npy("{}", "", 4)));
  CHECK_ERROR(IoError, "limit is 10000", load_from_bytes(npy(std::string(10'001, ' '), "")));
}

TEST_CASE("a ZIP64 archive loads, with its folders") {
  const StateDict state = unzip({{"in/", ""}, {"in/a.npy", array("'|i1'", "(2,)", "\1\xff")}});
  CHECK(values(state["in/a"]) == Values{1, -1});
}

TEST_CASE("unsigned arrays widen, and an odd one does not cost the others") {
  const StateDict state = unzip({{"odd.npy", array("'|O'", "()", "?")},
                                 {"notes.txt", "text"},
                                 {"a.npy", array("'>u2'", "(2,)", "\xff\xfe\0\1"s)},
                                 {"b.npy", array("'<u4'", "()", "\xff\xff\xff\xff")}});
  CHECK_SAME(state["a"], tensor({65534, 1}).to(int32));
  CHECK_SAME(state["b"], tensor(int64_t{UINT32_MAX}));
  CHECK_ERROR(IoError, "Python objects", state["odd"]);
  CHECK_ERROR(IoError, "no array", state["notes.txt"]);
}

TEST_CASE("a damaged or foreign archive is refused") {
  const std::string one = array("'|u1'", "()", "Z");
  CHECK_ERROR(IoError, R"(not NumPy's or PyTorch's: it has "a.txt")", unzip({{"a.txt", ""}}));
  CHECK_ERROR(IoError, R"("a.npy": it is no .npy)", unzip({{"a.npy", "some other text"}}));
  CHECK_ERROR(IoError, "twice", unzip({{"a.npy", one}, {"a.npy", one}}));
  CHECK_ERROR(IoError, "method 12", unzip({{"a.npy", one, 12}}));
  CHECK_ERROR(IoError, "encrypted", unzip({{.name = "a.npy", .bytes = one, .flags = 1}}));
  CHECK_ERROR(IoError, "truncated", unzip({{"a.npy", array("'<U2'", "()", "a\0\0\0"s)}}));

  std::string flipped = zipped({{"a.npy", one}});
  flipped[flipped.find("}Z") + 1] = 'Y';
  CHECK_ERROR(IoError, "checksum", load_from_bytes(flipped));
}

TEST_CASE("an archive's directory alone claims no memory") {
  const std::string deflated = "\1\2\0\xfd\xff"s + "ab";  // one block that is not compressed
  CHECK_ERROR(IoError, "does not unpack to its size", unzip({{"a.npy", deflated, 8, 1ULL << 62}}));
  CHECK_ERROR(IoError, "the size of", unzip({{"a.npy", "ab", 0, 1ULL << 62}}));
}

}  // namespace
}  // namespace retape
