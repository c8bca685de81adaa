#pragma once

#include <memory>
#include <string_view>

#include "retape/distributed.h"

namespace retape::detail {

/// One collective on a tensor, from its start to its result, in a world of several. The ranks must
/// have agreed on it, and the tensor must not change meanwhile.
class Transfer {
 public:
  /// Of real numbers. The result may be of a wider dtype.
  static Transfer all_reduce(const Tensor& tensor, distributed::ReduceOp op);
  static Transfer broadcast(const Tensor& tensor, int root);
  static Transfer all_gather(const Tensor& tensor);

  Transfer(Transfer&&) = default;
  Transfer& operator=(Transfer&&) = delete;
  ~Transfer();

  /// Moves it on without waiting, and tells whether it is done.
  bool poll();
  /// Waits for the result, which is contiguous, and on the host if the tensor travelled there.
  Tensor finish(std::string_view call);

 private:
  struct InFlight {
    Tensor from;
    Tensor to;
    std::unique_ptr<kernels::Request> request = {};  ///< null once it is done
  };

  Transfer(kernels::Collective collective, Tensor from, Tensor to);

  std::unique_ptr<InFlight> in_flight_;
};

}  // namespace retape::detail
