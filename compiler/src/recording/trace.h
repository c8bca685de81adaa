#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "program/program.h"

namespace retape::compiler {

/// How to make a tensor that a call leaves behind: a result or a gradient.
struct Outcome {
  enum class Kind : uint8_t { absent, watched, repeated, made };

  Kind kind = Kind::absent;
  int index =
      -1;  ///< the watched tensor or earlier outcome that it is, or the watched one it views
  Operand place = {};  ///< of one that is made
  bool is_untracked = false;

  friend bool operator==(const Outcome&, const Outcome&) = default;
};

/// A buffer whose address changes from call to call.
struct Port {
  int buffer;
  int tensor = -1;  ///< of an input: the watched tensor from whose start its offsets count
  /// Only the backward reads this output, so it may share a block with others.
  bool is_packed = false;
  bool is_kept = false;  ///< by an outcome or for the backward

  friend bool operator==(const Port&, const Port&) = default;
};

/// A leaf that ends the call with another grad().
struct GradChange {
  int leaf;        ///< among the watched tensors
  int dropped_at;  ///< the step before which the old one was dropped unread, or -1
  int written_at;  ///< the first step that writes the new one, or -1
  bool may_reuse;  ///< whether the new one may lie in the old one's memory

  friend bool operator==(const GradChange&, const GradChange&) = default;
};

/// The backward from one of the results that require grad, or from all.
struct Sweep {
  int first_step;
  int end_step;
  std::vector<int> seeds;      ///< the buffers of the results' gradients
  std::vector<Outcome> grads;  ///< one for each of Derivative::inputs
  std::exception_ptr error;    ///< set if the function has freed that part of its tape
};

struct Derivative {
  std::vector<int> results;   ///< the outcomes that require grad
  std::vector<bool> feeds;    ///< for each of those, whether another was computed from it
  std::vector<int> inputs;    ///< the watched tensors that they depend on
  std::vector<int> saved;     ///< the ports that a sweep reads
  std::vector<Sweep> sweeps;  ///< one for each result, and then one for all if there are several
};

class BackwardPrograms;

/// Everything that one call did, in terms of the watched tensors.
struct Trace {
  /// Some of the steps, whose inputs and outputs are the buffers in `ported`, in that order.
  Program part(int first_step, int end_step, std::span<const int> ported, size_t inputs) const;
  Program forward() const;

  Program program;  ///< the function's steps, and after them those of the sweeps
  int forward_steps = 0;
  std::vector<Port> ports;   ///< the inputs come first
  std::vector<int> written;  ///< the watched tensors whose versions rise
  std::vector<int> summed;   ///< the leaves whose gradients other threads may add to as well
  std::vector<GradChange> grad_changes;
  std::vector<Outcome> outcomes;  ///< the result's tensors, then one for each of `grad_changes`
  std::vector<uint64_t> result_words;
  Ref<detail::Shared> result_form;
  Derivative derivative;
  /// Equal traces may share this.
  std::shared_ptr<BackwardPrograms> backward;
};

/// Says how two recordings differ, if they do.
std::optional<std::string> difference(const Trace& before, const Trace& now);

}  // namespace retape::compiler
