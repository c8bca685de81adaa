#pragma once

#include <span>
#include <string>
#include <vector>

#include "recording/captures.h"
#include "retape/compiler/detail/call.h"

namespace retape::compiler {

using Words = std::span<const uint64_t>;

/// All that a call's work may depend on, apart from the tensors' elements. Two calls with the same
/// words run the same kernels. It keeps its memory from call to call.
class Snapshot {
 public:
  /// Starts anew, with the thread's modes and the arguments.
  void take(detail::CompiledCall& call, bool trusts_captures);

  /// Adds these after the arguments, in place of any others.
  void take(const Captures& captures);

  /// Lets go of the gradients that it holds.
  void release() { grads_.clear(); }

  Words argument_words() const { return Words(watch_.words).first(end_of_arguments_.words); }
  Words captured_words() const { return Words(watch_.words).subspan(end_of_arguments_.words); }
  const detail::Watch& watch() const { return watch_; }

  /// The captured gradient of a watched tensor, or null if it was not captured.
  const Tensor* grad_of(int tensor) const;

  /// Whether different storages show the same memory.
  bool has_overlap() const { return has_overlap_; }

  /// Names what first differs from another snapshot, as in "argument 2, a plain number".
  std::string first_difference(Words arguments, Words captured) const;

  /// Likewise for what has changed since a snapshot of the same call, whose tensors then began
  /// at `starts`. It is empty if nothing has. That one may have gradients where this has none.
  std::string change_since(const Snapshot& before, std::span<std::byte* const> starts) const;

 private:
  std::string name_of_tensor(size_t tensor) const;

  struct Position {
    size_t words, tensors, generators, objects, marks;
  };

  struct Span {
    const std::byte* begin;
    const std::byte* end;
    const detail::Storage* storage;
  };

  struct Grad {
    int of;
    Tensor value;
  };

  void describe_tensors(size_t first);
  void show_placement();
  size_t first_with_storage(size_t tensor);
  bool find_overlap();

  detail::Watch watch_;
  Position end_of_arguments_ = {};
  size_t words_before_grads_ = 0;
  const char* refusal_of_arguments_ = nullptr;
  bool has_overlap_ = false;
  bool arguments_overlap_ = false;
  std::vector<Grad> grads_;
  std::vector<std::pair<size_t, size_t>> described_;  ///< each tensor's words
  std::vector<uint32_t> by_storage_;                  ///< open-addressed positions, from 1
  std::vector<Span> spans_;
};

}  // namespace retape::compiler
