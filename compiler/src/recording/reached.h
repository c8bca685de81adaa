#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "watching/snapshot.h"

namespace retape::compiler {

/// The handles, modules and optimisers older than a call that its function has reached. The watched
/// tensors keep their numbers, and others follow as they are found.
class Reached {
 public:
  Reached(const Snapshot& snapshot, const Captures& known);

  int watched_count() const { return watched_count_; }
  /// A handle that turned out to belong to the call itself is undefined.
  const std::vector<Tensor>& handles() const { return handles_; }

  /// The number of a handle, or -1.
  int find(const detail::TensorImpl& handle) const;

  /// Likewise, but it adds a handle that no op of this call has made.
  int add(detail::TensorImpl& handle);
  /// Returns false if a part of its state cannot be watched.
  bool add(const detail::Watchable& object);
  void add(detail::Storage& storage);
  void add_made(const detail::TensorImpl& handle) { made_.insert(&handle); }

  /// Notes that the function reads the gradient that a leaf had before the call.
  void add_grad(int leaf, const Tensor& grad);
  void add_placement();
  void share_grads();

  /// Whether a handle, an object or a gradient found so far shows this storage.
  bool shows(const detail::Storage& storage) const { return shown_.contains(&storage); }

  /// Captures the handles found so far that the program still holds, and forgets the others.
  void settle();

  /// Whether something was found that was not watched. The recording is then of no use.
  bool has_news() const { return has_news_; }
  Captures captures() const { return captures_.without_dropped(); }

 private:
  void cover(const detail::TensorImpl& handle);

  const Snapshot& snapshot_;
  Captures captures_;
  int watched_count_;
  size_t settled_;
  size_t known_objects_;
  bool has_news_ = false;
  std::vector<Tensor> handles_;
  std::unordered_map<const detail::TensorImpl*, int> numbers_;
  std::unordered_set<const void*> made_;
  std::unordered_set<const void*> covered_;  ///< handles and objects that a capture stands for
  std::unordered_set<const void*> shown_;
};

}  // namespace retape::compiler
