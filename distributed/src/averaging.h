#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "bucket.h"
#include "retape/nn/data_parallel.h"

namespace retape::detail {

/// The averaging of gradients during one backward pass. It is planned anew for each, so parameters
/// may be frozen, thawed or converted in between.
///
/// Every rank sends all buckets in the same order, each as soon as the pass has nothing more for
/// it.
class Averaging {
 public:
  Averaging(const std::vector<Tensor>& parameters, int64_t bucket_bytes);

  /// A description of this backward and its buckets, which the ranks must agree on before it
  /// starts.
  const std::string& call() const { return call_; }

  /// Finds the parameters that the pass will reach, so that no bucket waits for a gradient that
  /// will never come.
  void expect_from(const Tensor& loss);
  /// The pass has added to the gradient of this parameter.
  void arrived(int64_t number);
  /// Gives each parameter its average, unless no rank has a gradient for it. If any rank has
  /// failed, it only ends the transfers, and returns false.
  bool finish(bool has_failed);

  const nn::Traffic& traffic() const { return traffic_; }

 private:
  struct Entry {
    int64_t bucket = -1;  ///< none if the parameter is frozen
    bool is_awaited = false;
    bool had_grad = false;
    bool is_stale = false;  ///< its gradient changed after it was sent, in a nested pass
  };

  void send_next();
  Tensor own_report(bool has_failed) const;

  const std::vector<Tensor>& parameters_;
  std::vector<Entry> entries_;
  std::vector<Bucket> buckets_;
  std::vector<int64_t> awaited_;  ///< for each bucket
  int64_t all_awaited_ = 0;
  int64_t sent_ = 0;
  int64_t done_ = 0;
  std::string call_;
  nn::Traffic traffic_;
};

}  // namespace retape::detail
