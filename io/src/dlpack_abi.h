#pragma once

#include <cstdint>

// The binary layout of DLPack 1.x, under names of our own so that it cannot clash with whichever
// dlpack.h a program includes.

namespace retape::dlpack {

inline constexpr uint32_t major_version = 1;
inline constexpr uint32_t minor_version = 3;

inline constexpr uint64_t read_only_flag = 1;
inline constexpr uint64_t copied_flag = 2;

enum class Place : int32_t { cpu = 1, cuda = 2, cuda_host = 3, external = 12, cuda_managed = 13 };
enum class Code : uint8_t {
  signed_int = 0,
  unsigned_int = 1,
  real = 2,
  bfloat = 4,
  complex = 5,
  boolean = 6
};

struct Array {
  void* data;
  Place place = Place::cpu;
  int32_t device_index;
  int32_t rank;
  Code code;
  uint8_t bits;
  uint16_t lanes;
  int64_t* shape;
  int64_t* strides;  ///< in elements; before 1.2, null may stand for contiguous
  uint64_t byte_offset;
};

struct Versioned {
  uint32_t major;
  uint32_t minor;
  void* context;
  void (*deleter)(Versioned* self);
  uint64_t flags;
  Array array;
};

struct Legacy {
  Array array;
  void* context;
  void (*deleter)(Legacy* self);
};

}  // namespace retape::dlpack
