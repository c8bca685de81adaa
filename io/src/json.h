#pragma once

#include <string>
#include <string_view>

#include "retape/io/detail/document.h"
#include "retape/io/detail/source.h"

namespace retape::detail {

/// Adds the values of a JSON text to a document, and gives their root. Arrays become lists, and
/// objects dicts. `source` gives the errors their name.
Value& parse_json(std::string_view text, Document& document, const Source& source);

/// The value of a dict's key, or null, also if `dict` is none.
Value* member_of(const Value& dict, std::string_view key);

/// UTF-8 as a string in JSON.
std::string json_string(const std::string& text);

}  // namespace retape::detail
