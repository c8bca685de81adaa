#pragma once

#include <cstdint>
#include <span>

#include "retape/core/api.h"
#include "retape/core/tensor_list.h"

// What an op's tangent rule and batching rule are given.

namespace retape {

/// What an op's `tangent` is given: one call of the op, and the tangents of its inputs.
class RETAPE_API TangentContext {
 public:
  TangentContext(Inputs inputs, std::span<const Tensor> outputs, std::span<Tensor> tangents)
      : inputs_(inputs), outputs_(outputs), tangents_(tangents) {}

  int64_t input_count() const { return inputs_.size(); }
  int64_t output_count() const { return static_cast<int64_t>(outputs_.size()); }

  /// An input or a result. Nothing needs to be saved for these. After an `update`, input 0 still
  /// has its old values.
  const Tensor& input(int64_t index) const;
  const Tensor& output(int64_t index = 0) const;

  /// The tangent of an input, in its shape and dtype and at any strides; zeros if it has none.
  const Tensor& of(int64_t index = 0) const;
  /// Whether an input has a tangent. At least one has.
  bool has(int64_t index) const {
    return index >= 0 && index < input_count() && tangents_[index].defined();
  }

 private:
  Inputs inputs_;
  std::span<const Tensor> outputs_;
  std::span<Tensor> tangents_;
  mutable TensorList zeros_;
};

/// What an op's `batch` is given: its inputs for all the samples of a vmap.
class RETAPE_API BatchContext {
 public:
  BatchContext(int64_t size, Inputs samples, std::span<const Tensor> inputs, bool in_place)
      : size_(size), samples_(samples), inputs_(inputs), in_place_(in_place) {}

  /// The number of samples.
  int64_t size() const { return size_; }
  int64_t input_count() const { return samples_.size(); }

  /// Whether an input has the samples along dim 0. Otherwise all samples share it.
  bool is_batched(int64_t index) const { return !input(index).is_same(samples_[index]); }
  /// An input, batched or not.
  const Tensor& input(int64_t index) const;
  /// An input with the samples along dim 0, by expanding it if they share it.
  Tensor batched(int64_t index) const;
  /// An input that broadcasts to a batch of samples with `rank` dims. A batched one gets dims of
  /// size 1 after dim 0.
  Tensor aligned(int64_t index, int64_t rank) const;
  /// `batched(index)` with its first two dims as one, and the reverse of that for a result.
  Tensor folded(int64_t index) const;
  Tensor unfolded(const Tensor& result) const;

  /// An input as the op's forward would see it. Only its shape, dtype and device may be read.
  const Tensor& sample(int64_t index) const { return samples_[index]; }
  /// Where a dim of a sample of input 0 lies in the batch. Throws IndexError if there is none.
  int64_t dim(const char* op, int64_t in_sample) const;

  /// Whether the call is the op's `update`. Input 0 is then batched, and the rule writes to it.
  bool in_place() const { return in_place_; }

 private:
  int64_t size_;
  Inputs samples_;
  std::span<const Tensor> inputs_;
  bool in_place_;
};

/// The usual batching rules. Each runs the op once, with its own attributes.
enum class Batching : uint8_t {
  none,
  elementwise,   ///< the op broadcasts its inputs, and treats each element alone
  stacked,       ///< it takes any further dims in front, the same on all inputs and results
  folded,        ///< it treats the entries along dim 0 of all inputs and results alone
  shapes_only,   ///< it reads no element of its inputs
  handles_only,  ///< it makes or changes a handle, as a view op does
  impossible,    ///< the shape of a result depends on the values
};

}  // namespace retape
