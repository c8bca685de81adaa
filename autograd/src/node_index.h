#pragma once

#include <cstdint>
#include <utility>

#include "retape/autograd/node.h"

namespace retape::detail {

/// Maps nodes to numbers for one backward pass, which may share its nodes with other threads and
/// so cannot mark them. Open addressing in one pooled block keeps it cheap for short tapes.
class NodeIndex {
 public:
  static constexpr int32_t absent = -1;

  NodeIndex() { entries_.resize(inline_entries); }

  /// The node's number, to read or set; `absent` at first. Valid until the next call.
  int32_t& operator[](const autograd::Node* node) {
    if (2 * used_ >= entries_.size()) grow();
    Entry& entry = find(node);
    if (!entry.node) {
      entry.node = node;
      ++used_;
    }
    return entry.number;
  }

  /// Forgets a node that is in the index.
  void erase(const autograd::Node* node) {
    // Later entries of the same run move into the gap, unless that is before their own first slot.
    Entry* gap = &find(node);
    for (uint64_t slot = gap - entries_.data() + 1, distance = 1; at(slot).node;
         ++slot, ++distance) {
      if (((slot - first_slot(at(slot).node)) & mask()) < distance) continue;
      *std::exchange(gap, &at(slot)) = at(slot);
      distance = 0;
    }
    *gap = {};
    --used_;
  }

 private:
  static constexpr int inline_entries = 32;

  struct Entry {
    const autograd::Node* node = nullptr;
    int32_t number = absent;
  };

  static uint64_t first_slot(const autograd::Node* node) {
    return (reinterpret_cast<uintptr_t>(node) * 0x9E3779B97F4A7C15ULL) >> 32;
  }
  uint64_t mask() const { return entries_.size() - 1; }
  Entry& at(uint64_t slot) { return entries_[static_cast<int64_t>(slot & mask())]; }

  Entry& find(const autograd::Node* node) {
    for (uint64_t slot = first_slot(node);; ++slot) {
      Entry& entry = at(slot);
      if (!entry.node || entry.node == node) return entry;
    }
  }

  [[gnu::noinline]] void grow() {
    const SmallVector<Entry, inline_entries> old = std::move(entries_);
    entries_ = {};
    entries_.resize(4 * old.size());
    for (const Entry& entry : old) {
      if (entry.node) find(entry.node) = entry;
    }
  }

  SmallVector<Entry, inline_entries> entries_;
  int64_t used_ = 0;
};

}  // namespace retape::detail
