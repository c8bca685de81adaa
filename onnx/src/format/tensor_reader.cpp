#include "format/tensor_reader.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

#include "retape/core/limits.h"
#include "retape/core/make.h"

namespace retape::onnx {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little, "ONNX stores elements in this order");

/// The elements of a tensor that keeps them in typed fields.
struct TypedData {
  std::vector<float> floats;
  std::vector<double> doubles;
  std::vector<int64_t> integers;  ///< also the bits of 16-bit floats

  std::string bytes_as(DType dtype) const {
    const auto bytes_of = [](const auto& list) {
      return std::string(reinterpret_cast<const char*>(list.data()),
                         list.size() * sizeof(*list.data()));
    };
    if (dtype == float32) return bytes_of(floats);
    if (dtype == float64) return bytes_of(doubles);
    std::string bytes;
    for (const int64_t& integer : integers) {
      bytes.append(reinterpret_cast<const char*>(&integer), element_size(dtype));
    }
    return bytes;
  }
};

/// Null if no tensor can have this shape.
std::optional<int64_t> byte_count(const Shape& shape, DType dtype) {
  if (shape.size() > max_rank) return std::nullopt;
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0 || size > detail::max_numel / count) return std::nullopt;
    count *= std::max<int64_t>(size, 1);
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : count * element_size(dtype);
}

}  // namespace

proto::Initializer TensorReader::read(Message message) {
  proto::Initializer result;
  Shape shape;
  TypedData typed;
  std::optional<std::string_view> raw;
  Entries where;
  Entries metadata;
  bool is_external = false;
  while (message.next()) {
    switch (message.field()) {
      using namespace field::tensor;
      case dims: message.append_integers(shape); break;
      case data_type: result.type = static_cast<proto::ElementType>(message.integer()); break;
      case float_data: message.append_floats(typed.floats); break;
      case double_data: message.append_doubles(typed.doubles); break;
      case int32_data:
      case int64_data: message.append_integers(typed.integers); break;
      case name: result.name = message.text(); break;
      case raw_data: raw = message.bytes(); break;
      case external_data: message.add_entry(where); break;
      case data_location: is_external = message.integer() == 1; break;
      case metadata_props: message.add_entry(metadata); break;
      case segment: model_.reject("it has a tensor in segments, which retape does not read");
      default: message.skip();
    }
  }
  if (metadata[field::role_key] == "parameter") result.role = proto::Role::parameter;
  if (metadata[field::role_key] == "buffer") result.role = proto::Role::buffer;

  const std::optional<DType> dtype = proto::dtype_of(result.type);
  if (!dtype) return result;
  const std::optional<int64_t> needed = byte_count(shape, *dtype);
  if (!needed) model_.reject(R"(the tensor "{}" has an impossible shape)", result.name);
  if (is_external) {
    result.values = read_external(result.name, shape, *dtype, where);
  } else {
    const std::string converted = raw ? "" : typed.bytes_as(*dtype);
    const std::string_view bytes = raw.value_or(converted);
    if (std::ssize(bytes) != *needed) {
      model_.reject(R"(the {} tensor "{}" of shape {} needs {} bytes, but has {})", *dtype,
                    result.name, shape, *needed, bytes.size());
    }
    result.values = detail::make_empty(shape, *dtype, Device());
    std::ranges::copy(bytes, reinterpret_cast<char*>(result.values.impl().data()));
  }
  return result;
}

fs::path TensorReader::resolve(const std::string& name, const std::string& location) const {
  const std::string shown = detail::as_utf8(location);
  if (!path_) {
    model_.reject(R"(the tensor "{}" lies in the file "{}"; load the model by its path)", name,
                  shown);
  }
  const auto reject_as_outside = [&] {
    model_.reject(R"(the tensor "{}" lies in "{}", which is no file in the model's folder)", name,
                  shown);
  };
  const fs::path relative = fs::path(location).lexically_normal();
  if (location.find('\0') != std::string::npos || relative.empty() || relative.has_root_path() ||
      *relative.begin() == "..") {
    reject_as_outside();
  }
  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(*path_, error).parent_path(), error);
  const fs::path file = fs::canonical(folder / relative, error);
  if (error) {
    model_.reject(R"(its weights are in "{}", which must lie beside it: {})", shown,
                  error.message());
  }
  const bool is_inside = std::ranges::mismatch(folder, file).in1 == folder.end();
  // A download cache keeps both files in one folder, and gives out links to them.
  const bool is_beside = file.parent_path() == fs::canonical(*path_, error).parent_path();
  if (!(is_inside || is_beside) || !fs::is_regular_file(file, error)) reject_as_outside();
  return file;
}

Tensor TensorReader::read_external(const std::string& name, const Shape& shape, DType dtype,
                                   Entries& where) {
  const int64_t needed = *byte_count(shape, dtype);
  const auto number = [&](const char* key, int64_t value) {
    const std::string& text = where[key];
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (!text.empty() && (error != std::errc() || end != text.data() + text.size())) {
      model_.reject(R"(the {} of the tensor "{}" is not a number)", key, name);
    }
    return value;
  };
  const int64_t offset = number("offset", 0);
  if (const int64_t length = number("length", needed); length != needed) {
    model_.reject(R"(the {} tensor "{}" of shape {} needs {} bytes, but has {})", dtype, name,
                  shape, needed, length);
  }
  const fs::path path = resolve(name, where["location"]);
  const detail::Source file = detail::Source::file("onnx::load", path.string());
  file.require(offset, needed, fmt::format(R"(the tensor "{}")", name));
  // Otherwise a small file could name the same bytes until memory runs out.
  if ((bytes_taken_[path] += needed) > file.size()) {
    file.reject("the model's tensors take more than the {} bytes of this file", file.size());
  }
  Tensor values = detail::make_empty(shape, dtype, Device());
  file.read(offset, values.impl().data(), needed);
  return values;
}

}  // namespace retape::onnx
