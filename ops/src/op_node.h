#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <span>
#include <vector>

#include "retape/autograd/node.h"
#include "retape/autograd/saved.h"
#include "retape/ops/op.h"

namespace retape::detail {

/// A recorded op. In the same block it is followed by what it keeps, if the op can keep anything,
/// and then by a copy of the op's struct.
class alignas(std::max_align_t) OpNode final : public autograd::Node {
 public:
  enum class Kind : uint8_t {
    linked,    ///< leads back to the tape when the backward is recorded
    constant,  ///< does not
    as_given,  ///< has a history of its own, so the very handle is kept
    absent,    ///< an undefined tensor
  };

  struct Kept {
    Kept(int64_t number, Kind how, const auto&... tensor)
        : slot(static_cast<int32_t>(number)), kind(how), saved(tensor...) {}

    int32_t slot;  ///< the inputs from 0 upwards, and the results from -1 downwards
    Kind kind;
    Saved saved;
  };

  static OpNode& of(const Context& context) { return context.node_; }

  /// Takes the inputs' edges and lets the op save them. For an in-place op, call it first.
  static Ref<OpNode> record(const OpInfo& info, const void* op, Inputs inputs, bool in_place,
                            Interceptor* intercepted_by = nullptr);

  /// Notes the results' types, and saves those that the op asked for.
  void set_results(std::span<const Tensor> results);

  /// In the order of saving, in which the results come last.
  std::span<Kept> kept() { return can_keep(info_) ? keeps().tensors : std::span<Kept>(); }

  std::string_view name() const override { return info_.name; }
  TensorList backward(std::span<Tensor> grads, std::span<const bool> wanted,
                      PendingGrad pending) override;
  bool is_view() const override { return info_.view_of != nullptr; }
  Tensor view_of(const Tensor& other) override { return info_.view_of(attributes(), other); }
  void release_saved() noexcept override;
  void destroy() noexcept override;

 private:
  friend class retape::Saver;
  friend class retape::Context;
  friend class ContextualCall;

  static int32_t result_slot(int64_t index) { return static_cast<int32_t>(-1 - index); }
  static constexpr int32_t no_slot = INT32_MAX;

  /// What only a ForwardContext keeps.
  struct Extras final : Shared {
    std::vector<Ref<Shared>> values;
    std::vector<Tensor> handles;  ///< by position
  };

  struct alignas(std::max_align_t) Keeps {
    Keeps() noexcept {}  // NOLINT: "= default" would zero the inline bytes

    uint32_t results_to_save = 0;
    Ref<Extras> extras;
    SmallVector<Kept, 2> tensors;
  };

  static bool can_keep(const OpInfo& info) { return info.save || info.forward_in_context; }
  static size_t attributes_offset(const OpInfo& info) {
    return sizeof(OpNode) + (can_keep(info) ? sizeof(Keeps) : 0);
  }

  OpNode(const OpInfo& info, uint64_t order) noexcept : Node(order), info_(info) {}
  ~OpNode() override = default;

  void* in_block(size_t offset) { return reinterpret_cast<std::byte*>(this) + offset; }
  void* attributes() { return in_block(attributes_offset(info_)); }

  /// Only for an op that can keep anything.
  Keeps& keeps() { return *std::launder(static_cast<Keeps*>(in_block(sizeof(OpNode)))); }

  void keep(int64_t slot, Kind kind, const Tensor& tensor) {
    keeps().tensors.emplace_back(slot, kind, info_.name, tensor);
  }
  void keep_absent(int64_t slot) { keeps().tensors.emplace_back(slot, Kind::absent); }
  int64_t find(int64_t slot);

  const OpInfo& info_;
};

}  // namespace retape::detail
