#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "export/builder.h"
#include "retape/onnx/detail/export.h"

namespace retape::onnx {

/// Throws ValueError with a reason that follows "the model", such as "changes its state".
[[noreturn]] void refuse(std::string_view reason);

/// Which value of the graph each tensor holds, through views and writes in place. It keeps every
/// tensor that it has seen, so that no address is used twice.
class Values {
 public:
  Values(Builder& graph, const detail::OnnxNames& names);

  /// A plain number gets `dtype`, if that is given.
  Symbol of(const Tensor& x, std::optional<DType> dtype = {});

  /// For an input or the result of an op. `source` names it in messages.
  void define(const Tensor& x, const Symbol& value, const std::string& source);
  /// For a tensor that the host has filled.
  void define_from_host(const Tensor& x);
  /// Before an op writes to `x`. Throws if the write would outlast the call or could be read
  /// unseen.
  void check_writable(const char* op, const Tensor& x);
  /// After that op has run.
  void write(const Tensor& x, const Symbol& value, const std::string& source);

  /// The tensor in whose memory `x` lies, which `of` or `define` has seen.
  const Tensor& base_of(const Tensor& x) const { return memories_.at(x.impl().storage.get()).base; }

  /// Where the elements come from, for a message.
  std::string name_of(const detail::Storage& storage) const;

  // What the recorder tells.
  void note_creation(const detail::Storage& storage) { is_computed_[&storage] = false; }
  void note_destruction(const detail::Storage& storage) { is_computed_.erase(&storage); }
  void note_kernel_write(const detail::Storage& storage);
  void note_host_write(const detail::Storage& storage);
  /// Throws unless the elements are the same for all inputs and weights. With a pointer to them,
  /// the host may also write.
  void note_host_access(const detail::Storage& storage, bool by_pointer);

 private:
  using Layout = std::vector<int64_t>;
  static Layout layout_of(const Tensor& x);

  enum class Owner : uint8_t {
    graph,
    host,   ///< the program has a pointer to it, so its elements are taken anew at each use
    model,  ///< it is older than the call
  };

  struct Memory {
    Tensor base;  ///< a handle of its own on the first tensor that was seen in it
    Symbol value;
    Owner owner;
    uint64_t version;
    std::string source;
    int64_t generation;                   ///< new whenever the elements change
    std::map<Layout, Symbol> views = {};  ///< those that are up to date
  };

  /// Two views may have one layout at one batch size only, so a handle is looked up first.
  struct Handle {
    Tensor tensor;
    Layout layout;
    int64_t generation;
    Symbol value;
  };

  Memory& memory_of(const Tensor& x);
  void check_unchanged(const Tensor& x, const Memory& memory) const;
  Symbol as_initializer(const Tensor& x);
  Symbol as_constant(const Tensor& x);

  struct Weight {
    NamedTensor entry;
    proto::Role role;
  };

  Builder& graph_;
  std::unordered_map<const detail::Storage*, std::map<Layout, Weight>> weights_;
  std::unordered_map<const detail::Storage*, Memory> memories_;
  std::unordered_map<const detail::TensorImpl*, Handle> handles_;
  /// The storages that the call has made, and whether a kernel has written to each.
  std::unordered_map<const detail::Storage*, bool> is_computed_;
  int64_t generations_ = 0;
  const Memory* written_ = nullptr;  ///< by the op that is running, which moves its version on
};

}  // namespace retape::onnx
