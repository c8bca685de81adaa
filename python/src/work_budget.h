#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <unordered_map>

#include "errors.h"
#include "retape/io/detail/document.h"

namespace retape::python {

/// Python goes through a value each time that it hashes it or calls a class with it, also through
/// the parts that a file gave only once. This bounds that work by the file's size.
class WorkBudget {
 public:
  using Kind = detail::Kind;
  using Value = detail::Value;

  explicit WorkBudget(const detail::Document& document) {
    for (const Value& value : document.values) left_ += 64 * own_size(value);
  }

  /// Call it once `object` is made of the value, and so the value's items are known.
  void note(const Value& value, nb::handle object) {
    if (value.items.empty() || value.kind == Kind::tensor || value.kind == Kind::array) return;
    Extent whole;
    for (const Value* item :
         std::span(value.items).first(value.kind == Kind::object ? 1 : value.items.size())) {
      const Extent part = extent(*item);
      whole = {whole.size + part.size, std::max(whole.height, part.height + 1)};
    }
    if (PyRange_Check(object.ptr())) {
      const Py_ssize_t length = PyObject_Size(object.ptr());
      if (length < 0) PyErr_Clear();
      whole.size += length < 0 ? HUGE_VAL : static_cast<double>(length);
    }
    extents_[&value] = whole;
  }

  /// Whether Python may go through all of a value, or with `shallow` through its own items.
  bool afford(const Value& value, bool shallow = false) {
    const auto [size, height] = shallow ? Extent{own_size(value), 0} : extent(value);
    if (size > left_ || height > detail::deepest_value) return false;
    left_ -= size;
    return true;
  }

 private:
  struct Extent {
    double size = 1;
    int height = 0;
  };

  static double own_size(const Value& value) {
    // A string remembers its hash, so a long one may well stand in many keys.
    const size_t text = value.kind == Kind::bytes ? value.text.size() : value.text.size() / 64;
    return static_cast<double>(1 + value.items.size() + text);
  }

  Extent extent(const Value& value) const {
    const auto found = extents_.find(&value);
    return found == extents_.end() ? Extent{own_size(value), 0} : found->second;
  }

  double left_ = 1 << 20;
  std::unordered_map<const Value*, Extent> extents_;
};

}  // namespace retape::python
