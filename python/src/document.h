#pragma once

#include <string>
#include <utility>
#include <vector>

#include "errors.h"
#include "retape/io/detail/document.h"

// Between Python's objects and the inert values of a file. retape/_objects.py has the list of the
// classes beyond the plain ones.

namespace retape::python {

/// Raises TypeError, with the path to it, for a value that `to_object` could not give back.
detail::Document to_document(nb::handle object);

/// `place` is None, or moves a storage, which it gets as a tensor of one dim, or returns None.
nb::object to_object(const detail::Document& document, nb::handle place);

/// The keys and positions that lead to a value, for messages.
class ValuePath {
 public:
  /// `key` is null for an item of a list or a tuple.
  void enter(const detail::Value* key, size_t position) { steps_.emplace_back(key, position); }
  void leave() { steps_.pop_back(); }

  bool is_root() const { return steps_.empty(); }
  /// As the flat view names the value.
  std::string name() const {
    std::string dotted;
    for (const auto& [key, position] : steps_) {
      const bool is_named = key && key->text.size() <= longest_key;
      dotted +=
          (is_named ? key_name(*key, position) : (key ? "#" : "") + std::to_string(position)) + ".";
    }
    return dotted.substr(0, dotted.size() - 1);
  }

 private:
  // Every unreadable value below a key repeats it in its message.
  static constexpr size_t longest_key = 200;

  std::vector<std::pair<const detail::Value*, size_t>> steps_;
};

}  // namespace retape::python
