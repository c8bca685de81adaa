#include "event_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <filesystem>

#include "retape/core/error.h"

namespace retape::detail {
namespace {

constexpr auto crc32c_table = [] {
  std::array<uint32_t, 256> table = {};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) * 0x82f63b78U);
    table[byte] = crc;
  }
  return table;
}();

/// Appends the bytes and their masked CRC-32C. A TFRecord is a length and then data, each like
/// this.
void append_with_checksum(std::string& record, std::string_view bytes) {
  uint32_t crc = ~0U;
  for (const uint8_t byte : bytes) crc = (crc >> 8U) ^ crc32c_table[(crc ^ byte) & 0xffU];
  record += bytes;
  record += raw_bytes_of<uint32_t>(std::rotr(~crc, 15) + 0xa282ead8U);
}

int64_t microseconds_since_1970() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
}

}  // namespace

Proto event_at(int64_t step, std::optional<double> walltime) {
  const double now = static_cast<double>(microseconds_since_1970()) / 1e6;
  return Proto().float64(/*wall_time*/ 1, walltime.value_or(now)).integer(/*step*/ 2, step);
}

EventFile::EventFile(const std::string& folder, const std::string& suffix) : path_(folder) {
  RETAPE_CHECK((folder + suffix).find('\0') == std::string::npos, IoError,
               "SummaryWriter: a path cannot hold a NUL byte");
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail_with(error.value());
  char host[256] = {};
  gethostname(host, sizeof(host) - 1);
  while (descriptor_ < 0) {
    // TensorBoard reads files in the order of their names, so the time comes first and is exact.
    const int64_t now = microseconds_since_1970();
    path_ = fmt::format("{}/events.out.tfevents.{:010}.{:06}.{}.{}{}", folder, now / 1'000'000,
                        now % 1'000'000, +host, getpid(), suffix);
    descriptor_ = open(path_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_APPEND | O_CLOEXEC, 0666);
    if (descriptor_ < 0 && errno != EEXIST && errno != EINTR) fail_with(errno);
  }
  try {
    append(event_at(0, {}).bytes(/*file_version*/ 3, "brain.Event:2"));
  } catch (...) {
    close(descriptor_);
    unlink(path_.c_str());
    throw;
  }
}

EventFile::~EventFile() { close(descriptor_); }

void EventFile::fail_with(int error) const {
  fail<IoError>("SummaryWriter: {}: {}", path_, std::generic_category().message(error));
}

void EventFile::append(const Proto& event) {
  std::string record;
  append_with_checksum(record, raw_bytes_of<uint64_t>(event.wire().size()));
  append_with_checksum(record, event.wire());
  for (int64_t done = 0; done < std::ssize(record);) {
    const auto count = write(descriptor_, record.data() + done, record.size() - done);
    if (count >= 0) {
      done += count;
    } else if (const int error = errno; error != EINTR) {
      // Part of a record would hide all that is written once the disk has room again.
      [[maybe_unused]] const bool is_cut =
          done > 0 && ftruncate(descriptor_, lseek(descriptor_, 0, SEEK_CUR) - done) == 0;
      fail_with(error);
    }
  }
}

void EventFile::sync() const {
  // Some file systems cannot sync.
  if (fdatasync(descriptor_) != 0 && errno != EINVAL) fail_with(errno);
}

}  // namespace retape::detail
