#pragma once

#include <cstdint>

// The numbers that onnx.proto gives to the fields of each message.

namespace retape::onnx::field {

namespace model {
enum : uint32_t { ir_version = 1, producer_name = 2, graph = 7, opset_import = 8, functions = 25 };
}
namespace opset {
enum : uint32_t { domain = 1, version = 2 };
}
namespace graph {
enum : uint32_t {
  node = 1,
  name = 2,
  initializer = 5,
  input = 11,
  output = 12,
  value_info = 13,
  sparse_initializer = 15,
  metadata_props = 16
};
}
namespace node {
enum : uint32_t {
  input = 1,
  output = 2,
  name = 3,
  op_type = 4,
  attribute = 5,
  domain = 7,
  metadata_props = 9
};
}
namespace attribute {
enum : uint32_t {
  name = 1,
  f = 2,
  i = 3,
  s = 4,
  t = 5,
  g = 6,
  floats = 7,
  ints = 8,
  strings = 9,
  type = 20
};
/// AttributeProto.AttributeType counts the same kinds from 1.
constexpr int32_t type_of(uint32_t field) { return static_cast<int32_t>(field) - 1; }
}  // namespace attribute
namespace tensor {
enum : uint32_t {
  dims = 1,
  data_type = 2,
  segment = 3,
  float_data = 4,
  int32_data = 5,
  int64_data = 7,
  name = 8,
  raw_data = 9,
  double_data = 10,
  external_data = 13,
  data_location = 14,
  metadata_props = 16
};
}
namespace value_info {
enum : uint32_t { name = 1, type = 2, metadata_props = 4 };
}
namespace type {
enum : uint32_t { tensor_type = 1, denotation = 6 };
}
namespace tensor_type {
enum : uint32_t { elem_type = 1, shape = 2 };
}
namespace shape {
enum : uint32_t { dim = 1 };
}
namespace dim {
enum : uint32_t { value = 1, param = 2 };
}
namespace entry {
enum : uint32_t { key = 1, value = 2 };
}

/// The key under which retape notes an initializer's Role in its metadata.
inline constexpr const char* role_key = "retape.role";

}  // namespace retape::onnx::field
