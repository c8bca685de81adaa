#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace retape::detail {

static_assert(std::endian::native == std::endian::little,
              "numbers are written in the host's order");

template <class T>
std::string_view raw_bytes_of(const T& number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

/// Builds a message in the wire format of protocol buffers, from fields given by number.
class Proto {
 public:
  Proto& integer(int field, int64_t value);
  Proto& float32(int field, float value);
  Proto& float64(int field, double value);
  Proto& packed(int field, std::span<const double> values);
  Proto& bytes(int field, std::string_view value);
  Proto& message(int field, const Proto& value) { return bytes(field, value.wire_); }

  const std::string& wire() const { return wire_; }

 private:
  enum class Kind : uint8_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

  void key(int field, Kind kind);
  void varint(uint64_t value);

  std::string wire_;
};

}  // namespace retape::detail
