#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include "io/bytes.h"
#include "retape/retape.h"
#include "support/check.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;

using namespace std::string_literals;

std::string header(char type, const Shape& shape) {
  std::string bytes = {0, 0, type, static_cast<char>(shape.size())};
  for (const int64_t size : shape) {
    for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(size >> shift);
  }
  return bytes;
}

struct ScratchFile {
  ScratchFile() { close(mkstemp(path.data())); }
  ~ScratchFile() { unlink(path.c_str()); }

  Tensor load(const std::string& bytes) const {
    std::ofstream(path, std::ios::binary) << bytes;
    return load_idx(path);
  }

  std::string path = P_tmpdir "/retape-idx-XXXXXX";
};

TEST_CASE_FIXTURE(ScratchFile, "every IDX type loads, gzipped or not") {
  const auto check = [&](char type, const std::string& elements, DType dtype,
                         const Values& expected) {
    const std::string bytes = header(type, {1, 2}) + elements;
    for (const Tensor& loaded : {load(bytes), load(gzipped(bytes))}) {
      CHECK(loaded.dtype() == dtype);
      CHECK(loaded.shape() == Shape{1, 2});
      CHECK(values(loaded) == expected);
    }
  };
  check(0x08, "\x01\xff", uint8, {1, 255});
  check(0x09, "\x01\xff", int8, {1, -1});
  check(0x0b, "\x01\x02\xff\xfe", int16, {258, -2});
  check(0x0c, "\x01\x02\x03\x04\xff\xff\xff\xfd", int32, {0x01020304, -3});
  check(0x0d, "\x3f\xc0\0\0\xc0\0\0\0"s, float32, {1.5, -2});
  check(0x0e, "\x3f\xb9\x99\x99\x99\x99\x99\x9a\xc0\0\0\0\0\0\0\0"s, float64, {0.1, -2});
}

TEST_CASE_FIXTURE(ScratchFile, "IDX files of no dims or no elements load") {
  CHECK(load(header(0x08, {}) + "\x07").item<int>() == 7);
  CHECK(load(header(0x0d, {0, 28})).shape() == Shape{0, 28});
}

TEST_CASE_FIXTURE(ScratchFile, "a large IDX file arrives whole") {
  const std::vector<uint8_t> pixels = randint(0, 256, {5'000'003}).to_vector<uint8_t>();
  const std::string bytes = header(0x08, {5'000'003}) + std::string(pixels.begin(), pixels.end());
  CHECK((load(bytes).to_vector<uint8_t>() == pixels));
  const std::string packed = gzipped(bytes);
  CHECK((load(packed).to_vector<uint8_t>() == pixels));
  CHECK_ERROR(IoError, "truncated", load(packed.substr(0, packed.size() - 1)));
}

TEST_CASE_FIXTURE(ScratchFile, "a gzip file may have several members") {
  const std::string bytes = gzipped(header(0x08, {3}) + "\x01") + gzipped("") + gzipped("\x02\x03");
  CHECK(values(load(bytes)) == Values{1, 2, 3});
}

TEST_CASE_FIXTURE(ScratchFile, "an IDX file that is cut anywhere is truncated") {
  const std::string plain = header(0x0b, {2, 3}) + "abcdefghijkl";
  for (const std::string& whole : {plain, gzipped(plain)}) {
    for (size_t length = 0; length < whole.size(); ++length) {
      CAPTURE(length);
      CHECK_ERROR(IoError, (path + ": the file is truncated").c_str(),
                  load(whole.substr(0, length)));
    }
  }
  CHECK_ERROR(IoError, "int16 of shape (2, 3) takes 12 bytes, but there are 8",
              load(plain.substr(0, 20)));
}

TEST_CASE_FIXTURE(ScratchFile, "a flipped bit in a gzipped file never gives other values") {
  const std::string packed = gzipped(header(0x08, {4}) + "\x01\x02\x03\x04");
  int refused = 0;
  for (size_t bit = 0; bit < packed.size() * 8; ++bit) {
    std::string damaged = packed;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << bit % 8));
    try {
      const Tensor loaded = load(damaged);  // such as after a change to gzip's time stamp
      CHECK(values(loaded) == Values{1, 2, 3, 4});
    } catch (const IoError&) {
      ++refused;
    }
  }
  CHECK(refused > 150);
}

TEST_CASE_FIXTURE(ScratchFile, "an IDX header alone claims no memory") {
  // Allocating these 2^62 bytes would throw OutOfMemory instead.
  const std::string vast = header(0x08, {1 << 30, 1 << 30, 4}) + "ab";
  CHECK_ERROR(IoError, "but there are 2", load(vast));
  CHECK_ERROR(IoError, "but there are 2", load(gzipped(vast)));
  CHECK_ERROR(IoError, "larger than a tensor can be", load(header(0x0e, {UINT32_MAX, UINT32_MAX})));
  CHECK_ERROR(IoError, "larger than a tensor can be",
              load(header(0x08, {0, UINT32_MAX, UINT32_MAX})));
  CHECK_ERROR(IoError, "65 dims", load(header(0x08, Shape::filled(65, 1)) + "a"));
}

TEST_CASE_FIXTURE(ScratchFile, "what is no IDX file is refused with the reason") {
  CHECK_ERROR(IoError, "not an IDX file", load("<html>not found</html>"));
  CHECK_ERROR(IoError, "0x0a is not one of IDX's element types", load(header(0x0a, {1}) + "a"));
  CHECK_ERROR(IoError, "goes on after the 1 bytes", load(header(0x08, {1}) + "ab"));
  CHECK_ERROR(IoError, "gzip stream is damaged", load(gzipped(header(0x08, {1}) + "a") + "junk"));
  CHECK_ERROR(IoError, (path + "{}: No such file").c_str(), load_idx(path + "{}"));
  CHECK_ERROR(IoError, "Is a directory", load_idx(P_tmpdir));
  CHECK_ERROR(IoError, "NUL", load_idx(path + "\0x"s));
}

}  // namespace
}  // namespace retape
