#pragma once

#include <array>
#include <optional>
#include <vector>

#include "import/block.h"

namespace retape::onnx {

/// The state of one run of a model.
struct Frame {
  std::vector<Value> slots;
  Device device;
  /// What each of the file's dtypes stands for, since the module may have been converted.
  std::array<DType, dtype_count> dtypes;

  /// Runs a block on these inputs, and returns its outputs.
  std::vector<Value> run(const Block& block, std::vector<Value> inputs);

  /// The value as ops take it. One from the host is copied to the module's device and precision.
  Tensor tensor_of(const Value& value) const;
};

/// A node as it runs. Asking for an input that it lacks throws ValueError.
class Call {
 public:
  Call(Frame& frame, const Step& step, bool on_host)
      : frame_(frame), step_(step), on_host_(on_host) {}

  int64_t size() const { return std::ssize(step_.inputs); }
  bool has(int64_t i) const { return i < size() && step_.inputs[i] != absent; }

  Tensor operator[](int64_t i) const { return tensor_of(value(i)); }
  /// Undefined if the input is absent.
  Tensor optional(int64_t i) const { return has(i) ? (*this)[i] : Tensor(); }
  std::vector<Tensor> all() const;

  /// The elements of an input, read on the host.
  Shape integers(int64_t i) const;
  int64_t integer(int64_t i) const { return scalar(i).to<int64_t>(); }
  std::vector<double> reals(int64_t i) const;
  Scalar scalar(int64_t i) const { return scalar_of(value(i)); }
  /// The input as a plain number, if it is a 0-d value on the host.
  std::optional<Scalar> number(int64_t i) const;

  const Value& value(int64_t i) const;
  /// The same, but moved out of its slot if no later node reads it.
  Value take(int64_t i) const;

  int64_t output_count() const { return std::ssize(step_.outputs); }
  bool wants(int64_t k) const { return k < output_count() && step_.outputs[k] != absent; }
  void set(int64_t k, Value value) const;

  /// For a tensor that the node makes, whose dtype the file gives.
  TensorOptions options(DType in_file) const;
  Tensor tensor_of(const Value& value) const;
  std::vector<Value> run(const Block& block, std::vector<Value> inputs) const {
    return frame_.run(block, std::move(inputs));
  }

  static Scalar scalar_of(const Value& value);
  /// A value on the host with these elements, of which a 0-d one has one.
  static Value host_value(const Shape& elements, bool is_scalar, DType dtype = int64);

 private:
  Frame& frame_;
  const Step& step_;
  bool on_host_;
};

}  // namespace retape::onnx
