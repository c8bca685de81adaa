#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "retape/autograd/tensor_type.h"
#include "retape/core/api.h"
#include "retape/core/callback.h"
#include "retape/core/function_ref.h"
#include "retape/core/tensor_list.h"

namespace retape {
namespace detail {

/// Where an input's gradient goes: to one result of an earlier node. Empty if it needs none.
struct Edge {
  Ref<autograd::Node> node;
  uint32_t output = 0;
};

/// Returns the gradient that has accumulated so far for a node's first input, so that the node can
/// add to it in place. Returns an undefined tensor if there is none yet.
using PendingGrad = FunctionRef<Tensor()>;

/// Replaces `grad` by a copy, unless it is already safe to write in place because nothing else can
/// see its elements.
void make_writable(Tensor& grad);

}  // namespace detail

namespace autograd {

/// One step on the tape, and a tensor's grad_fn. Only `name` is for programs; the other members
/// are how retape's own layers build and run the tape.
class RETAPE_API Node : public detail::NodeBase {
 public:
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  /// The op that made the tensor, such as "matmul".
  virtual std::string_view name() const = 0;

  /// Turns the results' gradients, undefined where none arrived, into one for each edge. Those
  /// that are not `wanted` may be undefined, and the others may still need summing and casting.
  virtual TensorList backward(std::span<Tensor> grads, std::span<const bool> wanted,
                              detail::PendingGrad pending) = 0;

  /// Whether the result is a view of the only input, so that view_of may succeed.
  virtual bool is_view() const { return false; }
  /// The same view of another tensor of the input's shape, or undefined if its strides forbid it.
  virtual Tensor view_of(const Tensor& /*other*/) { return {}; }

  /// Throws if a part of that result's gradient arises inside the node, where `reader`, which is a
  /// hook or a pass that wants the gradient, would miss it.
  virtual void check_grad_is_whole(std::string_view /*reader*/, uint32_t /*output*/) const {}

  /// Frees what only a further backward would need.
  virtual void release_saved() noexcept {}

  bool is_accumulator() const { return sequence == accumulator_sequence; }

  detail::SmallVector<detail::Edge, 2> edges;
  detail::SmallVector<detail::TensorType, 1> outputs;

  /// Among the nodes that are ready, the highest runs first.
  uint64_t sequence;

  detail::Ref<detail::Shared> hooks;   ///< those on its results, if there are any
  detail::Ref<detail::Shared> origin;  ///< in anomaly mode: where the program called the op

 protected:
  static constexpr uint64_t accumulator_sequence = UINT64_MAX;

  explicit Node(uint64_t order) : sequence(order) {}
  virtual ~Node();
};

}  // namespace autograd
}  // namespace retape
