#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "import/call.h"
#include "import/node.h"
#include "retape/ops/network.h"
#include "retape/tensor.h"

namespace retape::onnx {

/// The opsets of the standard operators that the table is written for.
inline constexpr int64_t oldest_opset = 11;
inline constexpr int64_t newest_opset = 29;

/// Makes a mask with a bit for each of these inputs.
template <class... Positions>
constexpr uint32_t inputs_at(Positions... positions) {
  return ((1U << positions) | ...);
}

constexpr bool is_among(uint32_t mask, size_t position) {
  return position < 32 && (mask >> position & 1U) != 0;
}

/// What loading must know about an operator's inputs.
struct Traits {
  uint32_t on_host = 0;     ///< shapes, axes and the like, which its kernel reads
  uint32_t weights = 0;     ///< an initializer here is taken for a parameter
  uint32_t statistics = 0;  ///< an initializer here is a buffer
  bool reads_only_shape = false;
  bool never_on_host = false;  ///< it draws random numbers, or gives a sequence
};

struct Operator {
  std::function<Kernel(Node&)> prepare;  ///< reads the attributes, once
  Traits traits;
};

/// The operators by name. One from another domain has that and a dot before its name.
class Operators {
 public:
  static const Operators& table();

  void add(std::string name, std::function<Kernel(Node&)> prepare, Traits traits = {});
  /// For an operator without attributes.
  void add(std::string name, TensorList (*kernel)(Call&), Traits traits = {});

  /// Null if it is not supported.
  const Operator* find(const proto::Node& node) const;
  const auto& all() const { return operators_; }

  static std::string name_of(const proto::Node& node);

 private:
  std::map<std::string, Operator> operators_;
};

// Each file in operators/ ends with a function add_..._operators. The build lists them here.
#include "operator_functions.inc"

/// A dim from 0 to `rank - 1`, given as from `-rank`. Throws IndexError.
int64_t checked_axis(int64_t axis, int64_t rank);

/// The product of the sizes from `first` up to `last`.
int64_t size_between(const Shape& shape, int64_t first, int64_t last);

/// The numbers from 0 up to `count`, on the device of `beside`.
Tensor positions_to(int64_t count, const Tensor& beside);

/// A vector as a tensor of the given rank in which it lies along `dim`.
Tensor along(const Tensor& vector, int64_t dim, int64_t rank);

}  // namespace retape::onnx
