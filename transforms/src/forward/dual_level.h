#pragma once

#include <cstdint>
#include <vector>

#include "level.h"
#include "notes.h"

namespace retape::transforms {

/// One level of forward mode. A dual tensor is an ordinary tensor, for which the level finds a
/// tangent by its storage and its alias_id.
class DualLevel final : public Level {
 public:
  /// With `follows_tape`, what the tape would treat as a constant has no tangent either.
  explicit DualLevel(bool follows_tape = false);
  ~DualLevel() override;

  /// The innermost that sees this thread's ops. `op` opens the error if there is none.
  static DualLevel& current(const char* op);

  /// An alias of `primal` with this tangent. `op` opens error messages.
  Tensor make_dual(const char* op, const Tensor& primal, const Tensor& tangent);
  /// An alias of `dual` without its tangent.
  Tensor primal_of(const Tensor& dual);
  /// Undefined if it has none.
  Tensor tangent_of(const Tensor& dual);

  /// Frees the tangents that a storage keeps for this level, which it may outlive.
  void forget(const detail::Storage& storage) const;

  bool has_tangent(const Tensor& x) const {
    return find(x) && (!follows_tape_ || x.requires_grad());
  }
  bool has_recorded_tangents() const override { return has_recorded_tangents_; }

 private:
  struct Given {
    uint32_t alias_id;
    Ref<detail::Storage> storage;
    Ref<Tangent> tangent;
  };

  TensorList transform(const OpCall& call) override;
  void share(const Tensor& original, const Tensor& alias, bool keeps_history) override;

  void check_not_batched_inside(const char* op, const Tensor& x) const;
  Tangent* find(const Tensor& x) const;
  Tangent* find_given(const Tensor& x) const;
  void give(const Tensor& x, Ref<Tangent> tangent);
  Tensor read(const Tensor& x) const;
  Tensor writable(const Tensor& target);
  void write(const Tensor& target, const Tensor& tangent);
  void attach(const Tensor& x, Ref<Tangent> tangent);
  void note_written(const Tensor& target);
  void attach_all(const OpInfo& op, Inputs inputs, TensorList& results, const TensorList& tangents);
  TensorList update(const OpCall& call, TensorList tangents);
  /// Runs an op that has no tangent rule, and finds its results' tangents from its backward.
  TensorList derive(const OpCall& call, const TensorList& tangents);

  bool follows_tape_;
  bool has_recorded_tangents_ = false;
  DualLevel* older_;  ///< the thread's, whether it sees ops now or not
  /// The tangents of make_dual, sorted by alias_id. Other threads may be using their primals'
  /// storages.
  detail::SmallVector<Given, 2> given_;
  /// Storages that the history of their own tangent may have saved.
  std::vector<Ref<detail::Storage>> cyclic_;
};

}  // namespace retape::transforms
