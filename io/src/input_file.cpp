#include "input_file.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "retape/io/detail/descriptor.h"

// zlib's own gzread is not used, because it can accept a file that is truncated inside its
// checksum.

namespace retape::detail {
namespace {

constexpr size_t buffer_bytes = size_t{128} << 10;
constexpr size_t largest_piece = size_t{1} << 30;  // zlib counts in 32 bits
constexpr int gzip_window_bits = 16 + MAX_WBITS;

}  // namespace

InputFile::InputFile(const char* op, std::string path)
    : op_(op), path_(std::move(path)), buffer_(buffer_bytes) {
  check_path(op_, path_);
  file_.reset(std::fopen(path_.c_str(), "rbe"));
  struct stat status = {};
  if (!file_ || fstat(fileno(file_.get()), &status) != 0) reject_for_errno();
  // A device such as /dev/zero may never end.
  if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)) reject("it is a device, not a file");
  stored_bytes_ = status.st_size;
  gzipped_ = has_input() && stream_.avail_in >= 2 && buffer_[0] == 0x1f && buffer_[1] == 0x8b;
  RETAPE_CHECK(!gzipped_ || inflateInit2(&stream_, gzip_window_bits) == Z_OK, OutOfMemory,
               "{}: {}: zlib cannot allocate its state", op_, path_);
}

InputFile::~InputFile() {
  if (gzipped_) inflateEnd(&stream_);
}

void InputFile::reject_for_errno() const { reject("{}", errno_text()); }

bool InputFile::has_input() {
  if (stream_.avail_in == 0) {
    stream_.next_in = buffer_.data();
    stream_.avail_in = std::fread(buffer_.data(), 1, buffer_.size(), file_.get());
    if (std::ferror(file_.get()) != 0) reject_for_errno();
  }
  return stream_.avail_in > 0;
}

size_t InputFile::read(void* into, size_t bytes) {
  size_t done = 0;
  while (done < bytes && (has_input() || inside_member_)) {
    const size_t available = std::min(bytes - done, largest_piece);
    stream_.next_out = static_cast<unsigned char*>(into) + done;
    stream_.avail_out = available;
    if (gzipped_) {
      inflate_input();
    } else {
      copy_input();
    }
    done += available - stream_.avail_out;
  }
  return done;
}

std::string InputFile::read_all() {
  std::string bytes;
  bytes.reserve(stored_bytes_);
  char piece[1 << 14];
  while (const size_t got = read(piece, sizeof(piece))) bytes.append(piece, got);
  return bytes;
}

void InputFile::copy_input() {
  const uInt bytes = std::min(stream_.avail_in, stream_.avail_out);
  std::memcpy(stream_.next_out, stream_.next_in, bytes);
  stream_.next_in += bytes;
  stream_.avail_in -= bytes;
  stream_.avail_out -= bytes;
}

void InputFile::inflate_input() {
  if (!inside_member_) inflateReset(&stream_);
  const int status = inflate(&stream_, Z_NO_FLUSH);
  RETAPE_CHECK(status != Z_MEM_ERROR, OutOfMemory, "{}: {}: zlib cannot allocate its window", op_,
               path_);
  if (status == Z_BUF_ERROR) reject("the file is truncated: its gzip stream ends early");
  if (status != Z_OK && status != Z_STREAM_END) {
    reject("the gzip stream is damaged: {}", stream_.msg ? stream_.msg : zError(status));
  }
  inside_member_ = status == Z_OK;
}

}  // namespace retape::detail
