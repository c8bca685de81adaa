#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/callback.h"
#include "retape/core/function_ref.h"
#include "retape/core/tensor_list.h"

// What an op's functions are given.

namespace retape {

class Interceptor;

namespace detail {

class OpNode;
class ContextualCall;

template <class T>
struct Boxed final : Shared {
  explicit Boxed(T kept) : value(std::move(kept)) {}
  T value;
};

}  // namespace detail

/// What an op's `save` is given.
class RETAPE_API Saver {
 public:
  Saver(detail::OpNode& node, Inputs inputs, bool in_place, Interceptor* intercepted_by)
      : node_(node), inputs_(inputs), in_place_(in_place), intercepted_by_(intercepted_by) {}

  int64_t input_count() const { return inputs_.size(); }
  /// Whether input `index` requires grad.
  bool wants(int64_t index) const;
  /// An input to look at, which is not saved by that.
  const Tensor& peek(int64_t index) const { return inputs_[index]; }
  void input(int64_t index);
  void output(int64_t index = 0);

 private:
  detail::OpNode& node_;
  Inputs inputs_;
  bool in_place_;
  Interceptor* intercepted_by_;
};

/// What a `forward` may take as its first parameter, to decide while it runs what to keep.
class RETAPE_API ForwardContext {
 public:
  const char* name() const { return name_; }

  /// Whether input `index` will want a gradient.
  bool wants(int64_t index) const;

  /// Keeps tensors for Context::saved, in order. What forward computes on the way has no history,
  /// so a backward that reads it is right in the first order alone.
  template <class... Rest>
  void save(const Tensor& first, const Rest&... rest) {
    saved_.push_back(first);
    (saved_.push_back(rest), ...);
  }

  /// Keeps all inputs and results, for Context::input and Context::output.
  void save_everything() { saves_everything_ = true; }

  /// Keeps anything else for Context::value, in order.
  template <class T>
  void save_value(T value) {
    values_.push_back(detail::Ref<detail::Shared>::adopt(new detail::Boxed<T>(std::move(value))));
  }

  /// Says that forward writes to this input and returns it. Call it before writing, since it throws
  /// if the tape cannot follow the write.
  void mark_dirty(const Tensor& input);

  /// Says that this result has no gradient.
  void mark_non_differentiable(const Tensor& result) { constant_.push_back(result); }

 private:
  friend class detail::ContextualCall;

  ForwardContext(const char* name, Inputs inputs, bool records)
      : name_(name), inputs_(inputs), records_(records) {}

  const char* name_;
  Inputs inputs_;
  bool records_;
  bool saves_everything_ = false;
  std::vector<Tensor> saved_;
  std::vector<Tensor> dirty_;
  std::vector<Tensor> constant_;
  std::vector<detail::Ref<detail::Shared>> values_;
};

/// What an op's `backward` is given.
class RETAPE_API Context {
 public:
  Context(detail::OpNode& node, std::span<Tensor> grads, std::span<const bool> wanted,
          FunctionRef<Tensor()> pending, bool creates_graph, bool is_observed);

  /// The gradient of a result, at any strides; zeros if that result was not used.
  const Tensor& grad(int64_t index = 0) const {
    return has_grad(index) ? grads_[index] : zeros_for(index);
  }
  bool has_grad(int64_t index) const {
    RETAPE_CHECK(index >= 0 && index < output_count(), IndexError, "{}: there is no result {}",
                 name(), index);
    return grads_[index].defined();
  }

  // The next two let an op that touches a few elements of a large input avoid a cost proportional
  // to the whole input.

  /// The gradient of a result, which backward may write to and return. It is copied if shared.
  const Tensor& writable_grad(int64_t index = 0) const;
  /// What input 0 has got so far from other ops, or undefined. A backward may add its gradient to
  /// this in place, and then returns an undefined one for that input.
  Tensor pending_grad() const { return pending_(); }

  /// An input or a result that was saved; an absent input is undefined. Throws if it has been
  /// changed in place since.
  const Tensor& input(int64_t index) const;
  const Tensor& output(int64_t index = 0) const;

  /// What a ForwardContext was given, by position.
  const Tensor& saved(int64_t position) const;
  int64_t saved_count() const;
  template <class T>
  const T& value(int64_t position = 0) const {
    const auto* box = dynamic_cast<const detail::Boxed<T>*>(&boxed(position));
    RETAPE_CHECK(box, AutogradError, "{}: saved value {} is of another type", name(), position);
    return box->value;
  }

  const char* name() const;
  int64_t input_count() const { return static_cast<int64_t>(wanted_.size()); }
  int64_t output_count() const { return static_cast<int64_t>(grads_.size()); }
  bool wants(int64_t index) const { return index >= 0 && index < input_count() && wanted_[index]; }

  /// Known without saving, for an input whose gradient is wanted.
  const Shape& shape(int64_t index) const;
  DType dtype(int64_t index) const;
  Device device(int64_t index) const;

  /// Whether the gradients must be computed in differentiable ops: under create_graph, and for an
  /// interceptor that sees inside the backward.
  bool recording() const { return recording_; }

  const autograd::Node& node() const;

 private:
  friend class detail::OpNode;

  const Tensor& zeros_for(int64_t index) const;
  const Tensor& in_slot(int64_t slot) const;
  const Tensor& kept(int64_t position) const;
  const detail::Shared& boxed(int64_t position) const;

  detail::OpNode& node_;
  std::span<Tensor> grads_;
  std::span<const bool> wanted_;
  FunctionRef<Tensor()> pending_;
  bool creates_graph_;
  bool recording_;
  mutable detail::SmallVector<Tensor, 4> unpacked_;
  mutable detail::SmallVector<Shape, 3> shapes_;
};

}  // namespace retape
