#include <algorithm>
#include <cstring>

#include "elements.h"
#include "formats.h"
#include "numpy/header.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "text.h"
#include "zip/reader.h"
#include "zip/writer.h"

// A .npy file is a header and the elements, and a .npz file is a ZIP archive of those. There, an
// array of one string stands for metadata.

namespace retape::detail {
namespace {

using npy::Header;

constexpr std::string_view ending = ".npy";

// In the order of DType. NumPy has no bfloat16.
constexpr std::string_view type_codes[] = {"b1", "u1", "i1", "i2", "i4", "i8",
                                           "f2", "",   "f4", "f8", "c8", "c16"};

std::string_view type_code(const Header& header) {
  return std::string_view(header.descr).substr(header.descr.find_first_of("<>|=") == 0 ? 1 : 0);
}

bool is_big_endian(const Header& header) { return header.descr.starts_with('>'); }

DType dtype_in(const Header& header, const Source& source) {
  const std::string_view code = type_code(header);
  const auto* found = std::ranges::find(type_codes, code);
  if (code == "O") source.reject("it holds pickled Python objects; save arrays of numbers");
  if (code.empty() || found == std::end(type_codes)) {
    source.reject("its dtype is {}, which retape lacks; convert the array with astype",
                  quote(header.descr));
  }
  return static_cast<DType>(found - type_codes);
}

/// The elements must be the rest of the source exactly.
int64_t checked_bytes(const Header& header, DType dtype, const Source& source) {
  const std::optional<int64_t> bytes = byte_count(dtype, header.shape);
  if (!bytes) source.reject("its shape {} is larger than a tensor can be", header.shape);
  const int64_t present = source.size() - header.data_start;
  if (*bytes != present) {
    source.reject("the file {}: {} of shape {} takes {} bytes, but there are {}",
                  *bytes > present ? "is truncated" : "goes on after its array", dtype,
                  header.shape, *bytes, present);
  }
  return *bytes;
}

Tensor tensor_over(Ref<Storage> elements, DType dtype, const Header& header) {
  make_native(*elements, dtype, is_big_endian(header) ? std::endian::big : std::endian::little);
  Shape sizes = header.shape;
  if (header.fortran_order) std::ranges::reverse(sizes);
  Strides strides = contiguous_strides(sizes);
  if (header.fortran_order) std::ranges::reverse(strides);
  return make_over(std::move(elements), dtype, header.shape, strides, 0);
}

std::string note_in(const Header& header, std::string_view characters, const Source& source) {
  const Recoded note =
      recode(characters, is_big_endian(header) ? "UTF-32BE" : "UTF-32LE", "UTF-8").value();
  if (!note.whole || type_code(header) != fmt::format("U{}", characters.size() / 4)) {
    source.reject("it does not hold one string of dtype {}", quote(header.descr));
  }
  return note.text.substr(0, note.text.find_last_not_of('\0') + 1);  // NumPy pads with NULs
}

void add_array(StateDict& state, std::string name, Ref<Storage> file, const Source& source) {
  const Header header = npy::read_header(source);
  if (type_code(header).starts_with('U') && header.shape.empty()) {
    state.set_metadata(std::move(name),
                       note_in(header, bytes_of(*file).substr(header.data_start), source));
    return;
  }
  const DType dtype = dtype_in(header, source);
  // Moving the elements over the header aligns them without a second block.
  std::memmove(file->data(), file->data() + header.data_start,
               checked_bytes(header, dtype, source));
  state.set(std::move(name), tensor_over(std::move(file), dtype, header));
}

std::string header_for(const std::string& name, const Tensor& tensor) {
  RETAPE_CHECK(tensor.dtype() != bfloat16, DTypeError,
               "save: {} is bfloat16, which NumPy lacks; convert it to float32, or use safetensors",
               name.empty() ? "the tensor" : "tensor " + quote(name));
  const std::string_view code = type_codes[static_cast<int>(tensor.dtype())];
  return npy::print_header(fmt::format("{}{}", tensor.element_size() == 1 ? '|' : '<', code),
                           tensor.shape());
}

}  // namespace

StateDict read_npy(const Source& source) {
  const Header header = npy::read_header(source);
  const DType dtype = dtype_in(header, source);
  const int64_t bytes = checked_bytes(header, dtype, source);
  Ref<Storage> elements = Storage::allocate(bytes, Device());
  source.read(header.data_start, elements->data(), bytes);
  return {{"", tensor_over(std::move(elements), dtype, header)}};
}

void write_npy(const StateDict& state, Sink& sink) {
  RETAPE_CHECK(state.size() == 1 && state.metadata().empty(), ValueError,
               "save: a .npy file holds one tensor and no metadata, got {} and {}; use .npz",
               state.size(), state.metadata().size());
  const auto& [name, tensor] = *state.begin();
  sink.append(header_for(name, tensor));
  sink.append(PackedElements(tensor).bytes());
}

StateDict read_npz(ZipReader& archive) {
  StateDict state;
  for (const std::string& name : archive.names()) {
    if (!name.ends_with(ending)) {
      archive.source().reject("it is a ZIP archive, but not NumPy's or PyTorch's: it has {}",
                              quote(name));
    }
    const Ref<Storage> file = archive.read(name);
    add_array(state, name.substr(0, name.size() - ending.size()), file,
              Source::memory(archive.source().name() + ": " + quote(name), bytes_of(*file)));
  }
  return state;
}

void write_npz(const StateDict& state, Sink& sink, bool compress) {
  ZipWriter archive(sink, compress);
  for (const auto& [name, tensor] : state) {
    archive.add(name + std::string(ending), header_for(name, tensor), tensor);
  }
  for (const auto& [key, text] : state.metadata()) {
    RETAPE_CHECK(!text.ends_with('\0'), ValueError,
                 "save: metadata {} ends in a NUL, which NumPy takes for padding", quote(key));
    const std::string characters = recode(text, "UTF-8", "UTF-32LE").value().text;
    archive.add(key + std::string(ending),
                npy::print_header(fmt::format("<U{}", characters.size() / 4), {}) + characters);
  }
  archive.finish();
}

}  // namespace retape::detail
