#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "retape/core/tensor.h"

// The parts of onnx.proto that retape reads and writes, as plain data.

namespace retape::onnx::proto {

struct Graph;

/// A type of element by its code in TensorProto.DataType.
enum class ElementType : int32_t { undefined = 0 };

/// Null if retape has no such dtype.
std::optional<DType> dtype_of(ElementType type);
ElementType element_type_of(DType dtype);
/// As in "uint32".
std::string name_of(ElementType type);

/// What a file says about whether an initializer is trained.
enum class Role : uint8_t { unknown, parameter, buffer, constant };

struct Initializer {
  std::string name = {};
  ElementType type = {};
  Tensor values = {};  ///< on the CPU, and undefined if retape lacks the type
  Role role = Role::unknown;
};

/// It is empty for the kinds that no supported operator takes, such as sparse tensors.
using Attribute =
    std::variant<std::monostate, int64_t, double, std::string, Shape, std::vector<double>,
                 std::vector<std::string>, Initializer, std::shared_ptr<const Graph>>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct Node {
  std::string op_type = {};
  std::vector<std::string> inputs = {};  ///< an empty name stands for an absent one
  std::vector<std::string> outputs = {};
  Attributes attributes = {};
  std::string name = {};
  std::string domain = {};  ///< empty for the standard operators
  std::string origin = {};  ///< the call that PyTorch has made it from, if that is noted
};

struct Dim {
  int64_t size = -1;  ///< -1 if it is dynamic
  std::string name = {};
};

struct ValueInfo {
  std::string name = {};
  ElementType type = {};
  std::optional<std::vector<Dim>> dims = {};  ///< absent if even the rank is unknown
  bool is_tensor = true;                      ///< and no sequence, map or optional
  std::map<std::string, std::string> metadata = {};
};

struct Graph {
  std::vector<Node> nodes;
  std::vector<Initializer> initializers;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::vector<ValueInfo> values = {};
  std::map<std::string, std::string> metadata = {};
};

struct Model {
  Graph graph;
  int64_t opset = 0;  ///< of the standard operators
  std::string producer;
  bool marks_roles = false;  ///< the exporter has said which initializers are parameters
  bool has_functions = false;
};

}  // namespace retape::onnx::proto
