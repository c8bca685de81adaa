#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "retape/nn/clone.h"

namespace retape {
namespace detail {

/// Marks the modules whose equal neighbours print as one.
class RETAPE_API AnyModuleList : public ClonableModule {};

}  // namespace detail

namespace nn {

/// Modules of one type, each named by its position. Appending can move them, as in a vector.
///
///     rt::nn::ModuleList<Block> blocks{4, [] { return Block(128); }};
///     for (Block& block : blocks) x = block(x);
template <class M>
class ModuleList : public detail::AnyModuleList, public detail::WithClone<ModuleList<M>> {
 public:
  ModuleList() = default;
  // A vector claims to be copyable whatever it holds.
  ModuleList(const ModuleList&)
    requires std::is_copy_constructible_v<M>
  = default;
  ModuleList(ModuleList&&) noexcept = default;
  ModuleList& operator=(const ModuleList&) = delete;
  ModuleList& operator=(ModuleList&&) noexcept = default;
  ~ModuleList() override = default;

  /// `make` takes nothing, or the position.
  template <class Make>
  ModuleList(int64_t count, Make make) {
    RETAPE_CHECK(count >= 0, ValueError, "ModuleList: the count cannot be negative, got {}", count);
    for (int64_t i = 0; i < count; ++i) {
      if constexpr (std::is_invocable_v<Make&>) {
        append(make());
      } else {
        append(make(i));
      }
    }
  }

  /// Takes over a module, which a named one must be moved to.
  void append(M&& module) { items_.push_back(std::move(module)); }

  int64_t size() const { return static_cast<int64_t>(items_.size()); }
  auto begin() { return items_.begin(); }
  auto begin() const { return items_.begin(); }
  auto end() { return items_.end(); }
  auto end() const { return items_.end(); }

  /// A negative position counts from the end.
  M& operator[](int64_t position) { return items_[checked(position)]; }
  const M& operator[](int64_t position) const { return items_[checked(position)]; }

  void members(Visitor& visitor) override {
    for (int64_t i = 0; i < size(); ++i) visitor(std::to_string(i), items_[i]);
  }

 private:
  int64_t checked(int64_t position) const {
    RETAPE_CHECK(position >= -size() && position < size(), IndexError,
                 "ModuleList: position {} is out of range for {} modules", position, size());
    return position < 0 ? position + size() : position;
  }

  std::vector<M> items_;
};

}  // namespace nn
}  // namespace retape
