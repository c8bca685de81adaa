#pragma once

#include <cstdint>

#include "retape/core/api.h"
#include "retape/core/callback.h"
#include "retape/distributed.h"
#include "retape/nn/module.h"

namespace retape::nn {

struct DataParallelOptions {
  int64_t bucket_bytes = 1 << 20;  ///< a bucket of gradients is full once it holds this much
  /// A plain backward that reaches the parameters ends by averaging their gradients, instead of
  /// throwing. The ranks then count equally, and nothing is sent while the pass runs.
  bool plain_backward = false;
};

/// What a backward of a DataParallel has exchanged, as seen by this rank.
struct Traffic {
  int64_t bytes = 0;  ///< of gradients
  int64_t buckets = 0;
  int64_t early_buckets = 0;   ///< those that were sent while gradients were still to come
  double seconds_waiting = 0;  ///< for other ranks and their gradients, before and after the pass
};

/// Keeps a module's parameters equal on all ranks, by giving all the same gradients. Each
/// backward also gives them rank 0's buffers, such as batch norm's statistics.
///
///     rt::nn::DataParallel parallel(net);
///     for (const rt::data::Batch& batch : loader) {
///       adam.zero_grad();
///       parallel.backward(rt::cross_entropy(net(batch[0]), batch[1]), batch[0].size(0));
///       adam.step();
///     }
///
/// While it lives, a plain backward that reaches the parameters throws, except under no_sync.
class RETAPE_API DataParallel {
 public:
  /// Until the end of the scope, gradients only add up on each rank.
  class RETAPE_API NoSync {
   public:
    NoSync(const NoSync&) = delete;
    NoSync& operator=(const NoSync&) = delete;
    ~NoSync();

   private:
    friend class DataParallel;

    explicit NoSync(detail::Ref<detail::Shared> replica);

    detail::Ref<detail::Shared> replica_;
  };

  /// Calls distributed::init, throws DistributedError unless all ranks have the same model, and
  /// gives them rank 0's parameters and buffers.
  explicit DataParallel(const Module& module, const DataParallelOptions& options = {});
  template <class M>
    requires std::is_base_of_v<Module, M>
  explicit DataParallel(const M& module, const DataParallelOptions& options = {})
      : DataParallel((nn::check_members(module), static_cast<const Module&>(module)), options) {}
  DataParallel(const DataParallel&) = delete;
  DataParallel(DataParallel&&) = default;
  DataParallel& operator=(const DataParallel&) = delete;
  DataParallel& operator=(DataParallel&&) = default;
  ~DataParallel() = default;

  /// `loss` is the mean over this rank's `samples`. The gradients become those of the mean over all
  /// ranks' samples. With no samples the loss is not looked at. If it throws in one rank's pass, it
  /// throws on all.
  void backward(const Tensor& loss, int64_t samples = 1, const BackwardOptions& options = {});

  /// The next backward outside the scope averages all that has added up.
  [[nodiscard("a guard needs a name, or it ends at once")]] NoSync no_sync();

  /// Shares these from now on, for a module that has replaced some of its buffers.
  void set_buffers(const std::vector<Tensor>& buffers);

  /// Of the last backward.
  Traffic traffic() const;

 private:
  detail::Ref<detail::Shared> replica_;
};

}  // namespace retape::nn
