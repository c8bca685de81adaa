#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "retape/autograd/hooks.h"
#include "retape/autograd/node.h"
#include "retape/core/fork.h"

namespace retape::detail {

/// The hooks on the results of one node. Few nodes have any.
class NodeHooks final : public Shared {
 public:
  /// The order in which they run.
  enum class Stage : uint8_t { change, retain, after_accumulation };

  /// Gives the node its table if it has none yet.
  static NodeHooks& of(autograd::Node& node);

  HookHandle add(Stage stage, uint32_t output, GradHook hook);
  void remove(uint64_t id);
  bool empty();

  /// Passes each defined tensor, one for each result, through the hooks of a stage.
  void run(Stage stage, std::span<Tensor> tensors);

 private:
  struct Entry {
    uint64_t id;
    Stage stage;
    uint32_t output;
    GradHook hook;
  };

  ObjectMutex mutex_;
  std::vector<Entry> entries_;
  uint64_t added_ = 0;
};

/// Throws for a batched tensor whose gradient will be taken outside its vmap, from the samples.
void check_hook_can_run(const char* op, const Tensor& tensor);

}  // namespace retape::detail
