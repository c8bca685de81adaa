#pragma once

#include <span>
#include <vector>

#include "retape/compiler/options.h"
#include "retape/compiler/report.h"
#include "retape/core/watch.h"

// A compiled function without its types, which C++ and Python share.

namespace retape::detail {

/// One call: the function, its arguments and a place for its result.
class RETAPE_API CompiledCall {
 public:
  /// Shows all that the function is given. It may be called again after `run`.
  virtual void show_arguments(Watch& watch) = 0;

  /// Runs the function and keeps its result.
  virtual void run() = 0;

  /// Lists the result's tensors, undefined ones too, and shows the rest of it as words.
  virtual void show_result(Watch& watch, std::vector<Tensor>& tensors) = 0;

  /// A copy of the result that holds none of its tensors.
  virtual Ref<Shared> result_form() = 0;

  /// Replaces the result by a form with these tensors moved into it.
  virtual void set_result(const Shared* form, std::span<Tensor> tensors) = 0;

 protected:
  ~CompiledCall() = default;
};

/// The programs of one function. Copies share them, and several threads may call at once.
class RETAPE_API ProgramCache {
 public:
  /// With `has_captures`, an argument may also be a tensor that the function reaches by itself.
  ProgramCache(const CompileOptions& options, bool has_captures);

  /// Replays a program or runs the function. Either way `call` has its result afterwards.
  void call(CompiledCall& call) const;

  CompileReport report() const;

 private:
  Ref<Shared> function_;
};

}  // namespace retape::detail
