#pragma once

#include <cstdint>
#include <vector>

#include "level.h"
#include "notes.h"
#include "retape/autograd/node.h"
#include "retape/func/options.h"

namespace retape::transforms {

/// One call of vmap. A batched tensor has the shape of one sample, and a storage without elements
/// whose annex holds the samples. An op on it is recorded twice: as the function wrote it, for
/// gradients taken inside the vmap, and on the samples, for those taken outside.
class VmapLevel final : public Level {
 public:
  VmapLevel(int64_t size, func::Randomness randomness)
      : Level(thread_state.transforms.vmaps), size_(size), randomness_(randomness) {}
  ~VmapLevel() override;

  int64_t size() const { return size_; }
  func::Randomness randomness() const { return randomness_; }

  bool batches(const Tensor& x) const {
    return detail::is_batched(x) && Notes::of(x)->batched_by == serial();
  }

  // The next two are for use where ops go to the interceptors around this level.

  /// The samples of a tensor that it batches, along dim 0, as a view that can be written.
  Tensor samples_of(const Tensor& x) const;
  /// A batched tensor without history. It shares the elements of `samples` if their layout allows.
  Tensor batched(Tensor samples) const;

  /// Throws for a call that has drawn random numbers where that is not allowed.
  void check_may_draw(const char* op) const;

  /// Set while a custom op runs on the samples, whose random numbers are then seen to already.
  bool is_in_custom_op = false;
  /// Set if other chunks of the same vmap must get the same random numbers as this one.
  bool repeats_draws = false;

 private:
  TensorList transform(const OpCall& call) override;
  void share(const Tensor& original, const Tensor& alias, bool keeps_history) override;

  static const Tensor& root_of(const Tensor& x);
  bool was_made_inside(const Tensor& x) const;
  void make_batched(const char* op, const Tensor& target);
  TensorList run_once(const OpCall& call, Inputs inputs) const;
  TensorList run_on_shapes(const OpCall& call) const;
  TensorList run_on_samples(const OpCall& call);
  TensorList draw(const OpCall& call, bool has_batched_input);
  TensorList draw_repeatably(const OpCall& call, bool has_batched_input);
  TensorList enter(const OpCall& call) const;
  Tensor leave(const Tensor& x);

  int64_t size_;
  func::Randomness randomness_;
  int grads_around_ = thread_state.transforms.reverse;
  std::vector<Ref<autograd::Node>> exits_;
  /// Storages that became batched, and that the history of their own samples may have saved.
  std::vector<Ref<detail::Storage>> cyclic_;
};

}  // namespace retape::transforms
