#pragma once

#include <string>
#include <vector>

#include "format/proto.h"

namespace retape::onnx {

class Builder;

/// A value of the graph that is being built. Its methods and operators add nodes. One without a
/// builder stands for an absent input.
struct Symbol {
  Builder* builder = nullptr;
  std::string name = {};
  DType dtype = float32;
  bool varies = false;  ///< it depends on an input, a weight or a random draw

  /// A node that takes this value and then the others. Its output has this one's dtype.
  Symbol op(const char* type, std::vector<Symbol> others = {},
            proto::Attributes attributes = {}) const;
  /// Likewise with a list of integers as the second input.
  Symbol op_with(const char* type, const Shape& list, proto::Attributes attributes = {}) const;
  /// The same value, said to have another dtype, as the output of a comparison has.
  Symbol typed(DType type) const { return {builder, name, type, varies}; }
  /// A number of this value's dtype.
  Symbol like(const Scalar& number) const;

  Symbol to(DType type) const;
  Symbol reshape(const Shape& shape) const;
  Symbol expand(const Shape& shape) const { return op_with("Expand", shape); }
  Symbol permute(const Dims& order) const { return op("Transpose", {}, {{"perm", order}}); }
  Symbol slice(int64_t dim, int64_t start, int64_t end, int64_t step = 1) const;
  /// No dims means all of them.
  Symbol reduce(const char* type, const Dims& dims, bool keepdim) const;
};

#define RETAPE_SYMBOL_OPERATOR(sign, type, result)                                           \
  inline Symbol operator sign(const Symbol& a, const Symbol& b) {                            \
    return a.op(type, {b}).typed(result);                                                    \
  }                                                                                          \
  inline Symbol operator sign(const Symbol& a, const Scalar& b) { return a sign a.like(b); } \
  inline Symbol operator sign(const Scalar& a, const Symbol& b) { return b.like(a) sign b; }
RETAPE_SYMBOL_OPERATOR(+, "Add", a.dtype)
RETAPE_SYMBOL_OPERATOR(-, "Sub", a.dtype)
RETAPE_SYMBOL_OPERATOR(*, "Mul", a.dtype)
RETAPE_SYMBOL_OPERATOR(/, "Div", a.dtype)
RETAPE_SYMBOL_OPERATOR(<, "Less", bool_)
RETAPE_SYMBOL_OPERATOR(>, "Greater", bool_)
#undef RETAPE_SYMBOL_OPERATOR

inline Symbol operator-(const Symbol& a) { return a.op("Neg"); }
inline Symbol equals(const Symbol& a, const Symbol& b) { return a.op("Equal", {b}).typed(bool_); }
/// `a` where the condition holds, and otherwise `b`.
Symbol choose(const Symbol& condition, const Symbol& a, const Symbol& b);

/// Collects nodes and initializers. Sizes go into Constant nodes and never into attributes, so that
/// those which follow the batch can be replaced afterwards.
class Builder {
 public:
  /// The op that the next nodes stand for, which gives them their names.
  void begin(const char* op) { op_ = op; }
  const char* current_op() const { return op_; }

  std::vector<Symbol> node(const char* type, const std::vector<Symbol>& inputs,
                           proto::Attributes attributes, DType dtype, int64_t outputs = 1);
  /// It keeps the handle, so the elements must not change.
  Symbol constant(const Tensor& values);
  Symbol number(const Scalar& value, DType dtype);
  Symbol list(const Shape& integers);
  /// The integers from 0 up to `count`, along `dim` of a tensor with `rank` dims.
  Symbol positions(int64_t count, int64_t dim = 0, int64_t rank = 1);
  /// Without a name, it gets one in the end.
  Symbol initializer(const std::string& name, const Tensor& values, proto::Role role);
  /// Stands for what cannot be exported. That is an error only if an output needs it.
  Symbol untranslated(std::string reason, DType dtype);

  /// Drops what the outputs do not need, and names the rest. Throws ValueError for all that is left
  /// untranslated.
  proto::Graph finish(std::vector<proto::ValueInfo> inputs, std::vector<proto::ValueInfo> outputs,
                      const std::vector<Symbol>& results) &&;

 private:
  std::string new_name();

  proto::Graph graph_;
  const char* op_ = "";
  int64_t names_ = 0;
};

}  // namespace retape::onnx
