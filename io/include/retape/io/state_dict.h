#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

namespace retape {

struct NamedTensor {
  std::string name;  ///< a dotted path, such as "blocks.0.weight"
  Tensor tensor;
};

/// Tensors by name, in the order they were added, and notes in text. It is what modules and
/// optimisers give their state as, and what files hold.
class RETAPE_API StateDict {
 public:
  using Note = std::pair<std::string, std::string>;

  StateDict() = default;
  StateDict(std::initializer_list<NamedTensor> entries);
  /// From a list such as Module::named_parameters gives. The tensors are not copied.
  explicit StateDict(const std::vector<NamedTensor>& entries);

  /// The same names and notes, with a clone of each tensor. What is tied stays tied.
  StateDict clone() const;

  int64_t size() const { return static_cast<int64_t>(entries_.size()); }
  bool empty() const { return entries_.empty(); }
  auto begin() const { return entries_.cbegin(); }
  auto end() const { return entries_.cend(); }

  /// Whether there is a tensor or an unreadable entry of that name.
  bool contains(std::string_view name) const;
  /// Throws IndexError if there is none of that name, and IoError if it is unreadable.
  const Tensor& operator[](std::string_view name) const&;
  Tensor operator[](std::string_view name) const&& { return (*this)[name]; }

  /// Adds a tensor at the end, or replaces the one of that name where it is.
  void set(std::string name, Tensor tensor);
  /// Removes a tensor or an unreadable entry, and tells whether there was one of that name.
  bool erase(std::string_view name);

  /// Adds all that `other` has, with `prefix` before each name.
  void merge(const StateDict& other, std::string_view prefix = "");
  /// All whose names start with `prefix`, such as "model.", without it. Throws IoError if the
  /// prefix leads into an unreadable entry.
  StateDict under(std::string_view prefix) const;

  const std::vector<Note>& metadata() const { return metadata_; }
  std::optional<std::string> metadata(std::string_view key) const;
  void set_metadata(std::string key, std::string text);

  /// The name of each entry that a file had and a StateDict cannot hold, such as a Python object,
  /// and the reason. Asking for such an entry, or saving it, throws IoError with that reason.
  const std::vector<Note>& unreadable() const { return unreadable_; }
  /// Adds such an entry, in place of any tensor of that name.
  void set_unreadable(std::string name, std::string reason);

 private:
  void check_readable(std::string_view name) const;

  std::vector<NamedTensor> entries_;
  std::vector<Note> metadata_;
  std::vector<Note> unreadable_;
  // Open-addressed positions, so that a file with very many names loads in linear time.
  std::vector<uint32_t> entry_index_;
  std::vector<uint32_t> note_index_;
  std::vector<uint32_t> unreadable_index_;
};

}  // namespace retape
