#include <algorithm>
#include <complex>
#include <unordered_map>

#include "numpy/array.h"
#include "text.h"
#include "values.h"

namespace retape::detail {
namespace {

// A file can refer to one value many times, or put a long key above many values, so a small file
// could flatten to a huge result. Such values draw on a budget, and each costs this much besides
// its name and text. All others are free, so that they are never lost to it.
constexpr int64_t cost_of_a_value = 64;
constexpr size_t longest_free_name = 256;
constexpr const char* too_much = "it flattens to too many names and values";

int64_t budget_for(const Document& document) {
  int64_t size = 0;
  for (const Value& value : document.values) {
    size += std::ssize(value.text) + 8 * std::ssize(value.items);
  }
  // The first term pays for every key once, however long it is.
  return 4 * size + std::min((int64_t{1} << 20) + 256 * size, int64_t{1} << 28);
}

bool is_any_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

bool is_dtype(std::string_view global) {
  for (int dtype = 0; dtype < dtype_count; ++dtype) {
    if (global == fmt::format("torch.{}", brief(static_cast<DType>(dtype)))) return true;
  }
  return false;
}

/// The value that an object flattens as, or null.
const Value* contents_of(const Value& object) {
  const auto& arguments = object.items[Value::arguments]->items;
  if (const Value* container = container_in(object)) return container;
  if (is_any_of(object.text, {"argparse.Namespace", "types.SimpleNamespace"})) {
    return object.items[Value::state];
  }
  if (is_any_of(object.text, {"collections.OrderedDict", "collections.defaultdict"})) {
    return object.items[Value::entries];
  }
  if (is_any_of(object.text, {"torch.Size", "collections.Counter", "collections.deque",
                              "builtins.set", "builtins.frozenset", "builtins.bytearray"})) {
    return arguments.empty() ? object.items[Value::appended] : arguments[0];
  }
  return nullptr;
}

/// The text of a device or a path, or nothing.
std::optional<std::string> text_of(const Value& object) {
  constexpr size_t longest = 4096;
  const bool is_path = object.text.starts_with("pathlib.") && object.text.ends_with("Path");
  if (!is_path && object.text != "torch.device") return std::nullopt;
  const char separator = !is_path ? ':' : object.text.ends_with("WindowsPath") ? '\\' : '/';
  std::string text;
  const auto& parts = object.items[Value::arguments]->items;
  for (const Value* part : parts) {
    if (parts.size() > longest || text.size() + part->text.size() > longest) return std::nullopt;
    if (!text.empty() && text.back() != separator) text += separator;
    text += part->kind == Kind::integer ? std::to_string(part->integer) : part->text;
  }
  return text;
}

struct Leaf {
  std::string name;
  Tensor tensor = {};
  std::string text = {};  ///< metadata if there is no tensor, or the reason
  bool is_unreadable = false;
};

class Flattener {
 public:
  explicit Flattener(const Document& document) : budget_(budget_for(document)) {
    visit(*document.root, {});
  }

  const std::vector<Leaf>& leaves() const { return leaves_; }

 private:
  struct Place {
    std::string name;
    std::string prefix;  ///< of the names inside
    int depth = 0;
    bool is_repeat = false;
  };

  struct Visit {
    bool is_open = false;
    Tensor of_array;
  };

  void visit(const Value& value, Place place) {
    const std::string& name = place.name;
    switch (value.kind) {
      case Kind::none: return;
      case Kind::boolean:
      case Kind::integer:
      case Kind::real: return add(name, number_tensor(value));
      case Kind::tensor: return add(name, value.tensor);
      default: break;
    }
    const auto [found, is_first] = visits_.try_emplace(&value);
    Visit& visited = found->second;
    if (visited.is_open) return refuse(name, "it contains itself");
    if (place.depth > deepest_value) return refuse(name, too_deep());
    place.is_repeat |= !is_first;
    if (!is_first && value.text.size() > longest_free_name && !afford(value.text.size())) {
      return refuse(name, too_much);
    }
    visited.is_open = true;
    visit_large(value, place, visited);
    visited.is_open = false;
  }

  void visit_large(const Value& value, const Place& place, Visit& visited) {
    const std::string& name = place.name;
    switch (value.kind) {
      case Kind::big_integer: return add_big_integer(name, value.text);
      case Kind::text: return add(name, value.text);
      case Kind::bytes: return add(name, bytes_tensor(value.text));
      case Kind::tuple:
      case Kind::list:
      case Kind::dict: return visit_items(value, place);
      case Kind::array:
        if (!visited.of_array.defined()) visited.of_array = npy::to_tensor(value);
        if (visited.of_array.defined()) return add(name, visited.of_array);
        if (place.is_repeat && !afford(value.tensor.numel())) return refuse(name, too_much);
        if (const auto text = npy::to_text(value)) return add(name, *text);
        return refuse(name, lacking_dtype(value.text).text);
      case Kind::object: return visit_object(value, place);
      default:
        if (value.kind == Kind::global && is_dtype(value.text)) return add(name, value.text);
        return refuse(name, why_unreadable(value));
    }
  }

  void visit_items(const Value& container, const Place& place) {
    const size_t step = container.kind == Kind::dict ? 2 : 1;
    const size_t before = leaves_.size();
    for (size_t i = 0; i * step < container.items.size(); ++i) {
      const Value& key = *container.items[i * step];
      const size_t length = place.prefix.size() + (step == 2 ? key.text.size() : 0);
      if ((place.is_repeat || length > longest_free_name) && !afford(length)) {
        leaves_.resize(before);  // A part of it would pass for the whole.
        return refuse(place.name, too_much);
      }
      const std::string name = place.prefix + (step == 2 ? key_name(key, i) : std::to_string(i));
      visit(*container.items[(i + 1) * step - 1],
            {name, name + ".", place.depth + 1, place.is_repeat});
    }
  }

  void visit_object(const Value& object, Place place) {
    const auto& arguments = object.items[Value::arguments]->items;
    if (const Value* contents = contents_of(object)) {
      ++place.depth;
      visit(*contents, std::move(place));
    } else if (object.text == "builtins.complex" && arguments.size() == 2) {
      add(place.name, scalar_tensor(std::complex(arguments[0]->real, arguments[1]->real)));
    } else if (const auto text = text_of(object)) {
      add(place.name, *text);
    } else {
      refuse(place.name, why_unreadable(object));
    }
  }

  // An integer beyond int64, as seeds often are, is kept as text in hexadecimal.
  void add_big_integer(const std::string& name, std::string bytes) {
    if (static_cast<signed char>(bytes.back()) < 0) {
      return refuse(name, "it is an integer below the range of int64");
    }
    std::ranges::reverse(bytes);
    const std::string digits = to_hex(bytes);
    add(name, "0x" + digits.substr(std::min(digits.find_first_not_of('0'), digits.size() - 1)));
  }

  bool afford(size_t bytes) {
    budget_ -= cost_of_a_value + static_cast<int64_t>(bytes);
    return budget_ >= 0;
  }

  void add(const std::string& name, const Tensor& tensor) { leaves_.push_back({name, tensor}); }

  void add(const std::string& name, const std::string& text) {
    if (!is_utf8(text)) return refuse(name, "it is a string that is not valid Unicode");
    leaves_.push_back({.name = name, .text = text});
  }

  void refuse(const std::string& name, std::string reason) {
    leaves_.push_back({.name = name, .text = std::move(reason), .is_unreadable = true});
  }

  int64_t budget_;
  std::unordered_map<const Value*, Visit> visits_;
  std::vector<Leaf> leaves_;
};

}  // namespace

StateDict flatten(const Document& document) {
  const Flattener flattener(document);
  const std::vector<Leaf>& leaves = flattener.leaves();
  const bool is_lone = leaves.size() == 1 && leaves[0].name.empty();
  RETAPE_CHECK(!is_lone || !leaves[0].is_unreadable, IoError, "{}: {}", document.name,
               leaves[0].text);
  std::unordered_map<std::string_view, int> uses;
  for (const Leaf& leaf : leaves) ++uses[leaf.name];

  StateDict state;
  for (const auto& [name, tensor, text, is_unreadable] : leaves) {
    if (uses[name] > 1) {
      state.set_unreadable(name, "several of the file's values flatten to this name");
    } else if (is_unreadable) {
      state.set_unreadable(name, text);
    } else if (tensor.defined()) {
      state.set(name, tensor);
    } else {
      state.set_metadata(name, text);
    }
  }
  for (const auto& [key, text] : document.metadata) state.set_metadata(key, text);
  if (!document.lost_nesting.empty()) state.set_unreadable(structure_key, document.lost_nesting);
  return state;
}

}  // namespace retape::detail
