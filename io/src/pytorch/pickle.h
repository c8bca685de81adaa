#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "retape/core/function_ref.h"
#include "source.h"

// Reads a pickle as data. A call stays a record of what was to be called, and nothing is run.

namespace retape::detail::pickle {

enum class Kind : uint8_t {
  none,
  boolean,
  integer,
  real,
  text,  ///< also an integer beyond int64, in hexadecimal
  tuple,
  list,
  dict,        ///< its items are keys and values in turn
  global,      ///< its text is a name such as "torch.FloatStorage"
  call,        ///< its items are a global and a tuple of arguments
  persistent,  ///< its one item tells the caller what to look up
};

struct Object {
  Kind kind = Kind::none;
  int64_t integer = 0;
  double real = 0;
  std::string text = {};
  std::vector<const Object*> items = {};  ///< may lead back to the object itself
};

/// Owns the objects side by side, so that no nesting can make their destruction recurse.
using Objects = std::deque<Object>;

/// Gives the root. `check_global` sees each global's name, and throws to refuse it.
const Object& parse(std::string_view bytes, Objects& objects, const Source& source,
                    FunctionRef<void(const std::string&)> check_global);

}  // namespace retape::detail::pickle
