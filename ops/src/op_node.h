#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "retape/autograd/node.h"
#include "retape/autograd/saved.h"
#include "retape/ops/op.h"

namespace retape::detail {

/// A recorded op. A copy of the op's struct follows it in the same block.
class alignas(std::max_align_t) OpNode final : public autograd::Node {
 public:
  /// Takes the inputs' edges and lets the op save them. For an in-place op, call it first.
  static Ref<OpNode> record(const OpInfo& info, const void* op, Inputs inputs, bool in_place,
                            Interceptor* intercepted_by = nullptr);

  /// Notes the results' types, and saves those that the op asked for.
  void set_results(std::span<const Tensor> results);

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

  /// Slots number the inputs from 0 upwards and the results from -1 downwards.
  static int32_t result_slot(int64_t index) { return static_cast<int32_t>(-1 - index); }
  static constexpr int32_t no_slot = INT32_MAX;

  enum class Kind : uint8_t {
    linked,    ///< leads back to the tape when the backward is recorded
    constant,  ///< does not
    as_given,  ///< has a history of its own, so the very handle is kept
    absent,    ///< an undefined tensor
  };

  struct Kept {
    int32_t slot;
    Kind kind;
    Saved saved;
  };

  /// What only a ForwardContext keeps.
  struct Extras final : Shared {
    std::vector<Ref<Shared>> values;
    std::vector<Tensor> handles;  ///< by position
  };

  OpNode(const OpInfo& info, uint64_t order) : Node(order), info_(info) {}
  ~OpNode() override = default;

  void* attributes() { return reinterpret_cast<std::byte*>(this) + sizeof(OpNode); }
  void keep(int64_t slot, Kind kind, const Tensor& tensor) {
    kept_.push_back({static_cast<int32_t>(slot), kind, Saved(name(), tensor)});
  }
  void keep_absent(int64_t slot) {
    kept_.push_back({static_cast<int32_t>(slot), Kind::absent, {}});
  }
  int64_t find(int64_t slot) const;

  const OpInfo& info_;
  bool has_attributes_ = false;
  uint32_t results_to_save_ = 0;
  SmallVector<Kept, 2> kept_;
  Ref<Extras> extras_;
};

}  // namespace retape::detail
