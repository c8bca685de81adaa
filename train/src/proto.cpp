#include "proto.h"

namespace retape::detail {

void Proto::varint(uint64_t value) {
  for (; value >= 0x80; value >>= 7U) wire_ += static_cast<char>(value | 0x80U);
  wire_ += static_cast<char>(value);
}

void Proto::key(int field, Kind kind) { varint(8 * field + static_cast<int>(kind)); }

Proto& Proto::integer(int field, int64_t value) {
  key(field, Kind::varint);
  varint(value);
  return *this;
}

Proto& Proto::float32(int field, float value) {
  key(field, Kind::fixed32);
  wire_ += raw_bytes_of(value);
  return *this;
}

Proto& Proto::float64(int field, double value) {
  key(field, Kind::fixed64);
  wire_ += raw_bytes_of(value);
  return *this;
}

Proto& Proto::packed(int field, std::span<const double> values) {
  return bytes(field, {reinterpret_cast<const char*>(values.data()), values.size_bytes()});
}

Proto& Proto::bytes(int field, std::string_view value) {
  key(field, Kind::delimited);
  varint(value.size());
  wire_ += value;
  return *this;
}

}  // namespace retape::detail
