#include "retape/io/write_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "io/scratch.h"
#include "support/full_disk.h"

namespace retape {
namespace {

using namespace testing;

TEST_CASE_FIXTURE(ScratchFolder, "write_file replaces a file whole or not at all") {
  std::filesystem::create_symlink("real", at("link"));
  write_file(at("link"), "a longer text");
  write_file(at("link"), "a\0b"s);
  CHECK(contents(at("real")) == "a\0b"s);
  CHECK(survives_full_disk(at("link"), [&] { write_file(at("link"), "new text"); }));
  write_file(at("link"), "");
  CHECK(std::filesystem::file_size(at("real")) == 0);
  CHECK(std::filesystem::is_symlink(at("link")));
}

TEST_CASE_FIXTURE(ScratchFolder, "write_file writes into a pipe") {
  REQUIRE(mkfifo(at("pipe").c_str(), 0600) == 0);
  const int reader = open(at("pipe").c_str(), O_RDONLY | O_NONBLOCK);
  write_file(at("pipe"), "text");
  std::string received(9, ' ');
  CHECK(read(reader, received.data(), received.size()) == 4);
  CHECK(received.starts_with("text"));
  close(reader);
}

TEST_CASE_FIXTURE(ScratchFolder, "write_file keeps the other output of a redirected stream") {
  const int output = open(at("output").c_str(), O_WRONLY | O_CREAT, 0600);
  std::filesystem::create_symlink(fmt::format("/dev/fd/{}", output), at("stdout"));
  CHECK(::write(output, "1", 1) == 1);
  write_file(at("stdout"), "2");
  CHECK(::write(output, "3", 1) == 1);
  close(output);
  CHECK(contents(at("output")) == "123");
}

TEST_CASE_FIXTURE(ScratchFolder, "write_file says why it cannot write") {
  std::filesystem::create_symlink("loop", at("loop"));
  CHECK_ERROR(IoError, "Too many levels", write_file(at("loop"), "text"));
  CHECK_ERROR(IoError, "absent/x: No such file", write_file(at("absent/x"), "text"));
  CHECK_ERROR(IoError, "a directory", write_file(folder, "text"));
  CHECK_ERROR(IoError, "NUL", write_file(at("x\0y"s), "text"));
}

}  // namespace
}  // namespace retape
