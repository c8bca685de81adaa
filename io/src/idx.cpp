#include "retape/io/idx.h"

#include "elements.h"
#include "input_file.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"

// The format: two zero bytes, the type, the rank, 32-bit sizes, then row-major elements. All of it
// is big-endian.

namespace retape {
namespace {

using detail::InputFile;
using detail::Ref;
using detail::Storage;

struct Header {
  DType dtype;
  Shape shape;
};

DType dtype_for(const InputFile& file, int code) {
  switch (code) {
    case 0x08: return uint8;
    case 0x09: return int8;
    case 0x0b: return int16;
    case 0x0c: return int32;
    case 0x0d: return float32;
    case 0x0e: return float64;
    default: file.reject("{:#04x} is not one of IDX's element types", code);
  }
}

uint32_t read_word(InputFile& file) {
  unsigned char bytes[4];
  if (file.read(bytes, sizeof(bytes)) < sizeof(bytes)) {
    file.reject("the file is truncated: it ends inside the IDX header");
  }
  uint32_t word = 0;
  for (const unsigned char byte : bytes) word = word << 8U | byte;
  return word;
}

Header read_header(InputFile& file) {
  const uint32_t magic = read_word(file);
  if (magic >> 16U != 0) {
    file.reject("this is not an IDX file: it starts with {:#06x}, not two zeros", magic >> 16U);
  }
  Header header{.dtype = dtype_for(file, static_cast<int>(magic >> 8U)), .shape = {}};
  const int64_t rank = magic & 0xffU;
  if (rank > max_rank) file.reject("it has {} dims, and a tensor has at most {}", rank, max_rank);
  for (int64_t d = 0; d < rank; ++d) header.shape.push_back(read_word(file));
  return header;
}

Ref<Storage> read_elements(InputFile& file, const Header& header) {
  const std::optional<int64_t> promised = detail::byte_count(header.dtype, header.shape);
  if (!promised) file.reject("its shape {} is larger than a tensor can be", header.shape);
  const int64_t total = *promised;
  int64_t filled = 0;
  Ref<Storage> elements = detail::read_growing(
      total, filled, [&](void* into, size_t bytes) { return file.read(into, bytes); });
  if (filled < total) {
    file.reject("the file is truncated: {} of shape {} takes {} bytes, but there are {}",
                header.dtype, header.shape, total, filled);
  }
  // Reading on to the end also verifies a gzip checksum.
  if (char extra = 0; file.read(&extra, 1) > 0) {
    file.reject("the file goes on after the {} bytes that {} of shape {} takes", total,
                header.dtype, header.shape);
  }
  return elements;
}

}  // namespace

Tensor load_idx(const std::string& path) {
  InputFile file("load_idx", path);
  const Header header = read_header(file);
  Ref<Storage> elements = read_elements(file, header);
  detail::make_native(*elements, header.dtype, std::endian::big);
  return detail::make_over(std::move(elements), header.dtype, header.shape,
                           detail::contiguous_strides(header.shape), 0);
}

}  // namespace retape
