#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "retape/onnx.h"

// ONNX files spelled out field by field, so that they owe nothing to the library's own writer.

namespace retape::testing::spelled {

using Texts = std::vector<std::string>;

inline std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
  return bytes + static_cast<char>(value);
}

inline std::string number(int field, int64_t value) { return varint(field << 3) + varint(value); }

inline std::string part(int field, const std::string& bytes) {
  return varint(field << 3 | 2) + varint(bytes.size()) + bytes;
}

inline std::string parts(int field, const Texts& all) {
  std::string bytes;
  for (const std::string& each : all) bytes += part(field, each);
  return bytes;
}

inline constexpr int float_type = 1;
inline constexpr int int64_type = 7;

/// A TensorProto without its elements.
inline std::string header(const std::string& name, const Shape& shape, int type = float_type) {
  std::string bytes = part(8, name) + number(2, type);
  for (const int64_t size : shape) bytes += number(1, size);
  return bytes;
}

inline std::string bytes_of(const std::vector<float>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

// The rest are fields of a graph, or of a node for the attributes.

inline std::string floats(const std::string& name, const Shape& shape,
                          const std::vector<float>& values) {
  return part(5, header(name, shape) + part(9, bytes_of(values)));
}

inline std::string integers(const std::string& name, const Shape& values) {
  std::string bytes = header(name, values.size(), int64_type);
  for (const int64_t value : values) bytes += number(7, value);
  return part(5, bytes);
}

/// `where` holds keys and values in turn.
inline std::string external(const std::string& name, const Shape& shape, const Texts& where) {
  std::string bytes = header(name, shape) + number(14, 1);
  for (size_t i = 0; i < where.size(); i += 2)
    bytes += part(13, part(1, where[i]) + part(2, where[i + 1]));
  return part(5, bytes);
}

inline std::string integer_attribute(const std::string& name, int64_t value) {
  return part(5, part(1, name) + number(3, value) + number(20, 2));
}

inline std::string text_attribute(const std::string& name, const std::string& value) {
  return part(5, part(1, name) + part(4, value) + number(20, 3));
}

inline std::string graph_attribute(const std::string& name, const std::string& graph) {
  return part(5, part(1, name) + part(6, graph) + number(20, 5));
}

inline std::string node(const std::string& type, const Texts& inputs, const Texts& outputs,
                        const std::string& attributes = "") {
  return part(1, parts(1, inputs) + parts(2, outputs) + part(4, type) + attributes);
}

/// A size of -1 is the dynamic dim "n".
inline std::string input(const std::string& name, const Shape& shape, int type = float_type) {
  std::string dims;
  for (const int64_t size : shape) dims += part(1, size < 0 ? part(2, "n") : number(1, size));
  return part(11, part(1, name) + part(2, part(1, number(1, type) + part(2, dims))));
}

inline std::string output(const std::string& name) { return part(12, part(1, name)); }

inline std::string model(const std::string& graph, int64_t opset = 18) {
  return number(1, 8) + part(7, graph) + part(8, number(2, opset));
}

inline onnx::Model loaded(const std::string& graph, const onnx::LoadOptions& options = {}) {
  return onnx::load_from_bytes(model(graph), options);
}

}  // namespace retape::testing::spelled
