#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "elements.h"
#include "formats.h"
#include "json.h"
#include "numpy/array.h"
#include "retape/core/make.h"
#include "safetensors/header.h"
#include "structure/tags.h"
#include "text.h"
#include "ties.h"
#include "values.h"

namespace retape::detail {
namespace {

constexpr size_t longest_entry_name = 1000;
constexpr size_t longest_inline = 256;

/// Undefined unless they are all integers, or all floats.
Tensor packed_numbers(const std::vector<Value*>& numbers) {
  const Kind kind = numbers.empty() ? Kind::none : numbers[0]->kind;
  if ((kind != Kind::integer && kind != Kind::real) ||
      std::ranges::count(numbers, kind, &Value::kind) != std::ssize(numbers)) {
    return {};
  }
  Tensor tensor = make_empty(std::ssize(numbers), kind == Kind::real ? float64 : int64, Device());
  if (kind == Kind::real) {
    std::ranges::transform(numbers, tensor.data_ptr<double>(), &Value::real);
  } else {
    std::ranges::transform(numbers, tensor.data_ptr<int64_t>(), &Value::integer);
  }
  return tensor;
}

class StructureWriter {
 public:
  explicit StructureWriter(const Document& nested) : ties_(nested) {
    flat_.metadata = nested.metadata;
    for (const auto& [key, text] : nested.metadata) names_.insert(key);
    json_ = fmt::format(R"({{"version":{},"value":)", structure_version);
    value(*nested.root, {.is_public = true});
    json_ += R"(,"blocks":[)";
    for (const auto& [elements, whole] : ties_.blocks) {
      string(whole ? entry_of_.at(whole) : add("#", {.kind = Kind::tensor, .tensor = elements}));
    }
    json_ += R"(],"copies":{)";
    for (const auto& [name, first] : copies_) {
      string(name);
      json_ += ':';
      string(first);
    }
    flat_.metadata.emplace_back(structure_key, json_ + "}}");
  }

  Document take() { return std::move(flat_); }

 private:
  struct Place {
    std::string name = {};
    std::string prefix = {};  ///< of the names inside
    /// Only dicts with keys of text lead here, so a plain value is worth an entry of its own.
    bool is_public = false;
  };

  struct Written {
    int64_t number;
    Place place;
    size_t first_held;  ///< the range of `held_` that lies inside it
    size_t last_held;
  };

  // ---- The text

  void count(int64_t values) {
    count_ += values;
    RETAPE_CHECK(count_ <= most_values, ValueError,
                 "save: the structure would have more than {} values, which load refuses; keep "
                 "long lists of numbers in tensors",
                 most_values);
  }

  void token(std::string_view text) {
    count(1);
    if (std::string_view("[{:").find(json_.back()) == std::string_view::npos) json_ += ',';
    json_ += text;
  }

  void string(const std::string& text) { token(json_string(text)); }
  void boolean(bool flag) { token(flag ? "true" : "false"); }
  void integer(int64_t number) { token(std::to_string(number)); }

  void list(FunctionRef<void()> write_items) {
    token("[");
    write_items();
    json_ += ']';
  }

  void integers(const Shape& numbers) {
    list([&] {
      for (const int64_t number : numbers) integer(number);
    });
  }

  void tagged(const std::string& tag, FunctionRef<void()> write_rest) {
    list([&] {
      string(tag);
      write_rest();
    });
    if (tag != "same") ++tagged_;
  }

  // ---- The entries

  /// Whether every format can hold the name, and nothing has it yet.
  bool is_free(const std::string& name) const {
    return name.size() <= longest_entry_name && !names_.contains(name) &&
           std::ranges::none_of(name, [](unsigned char c) { return c < ' '; });
  }

  /// Gives the name that it got, which is a number if the one that it should have is not free.
  std::string add(std::string name, const Value& entry) {
    while (!is_free(name)) name = fmt::format("#{}", numbered_++);
    names_.insert(name);
    add_entry(flat_, name, entry);
    return name;
  }

  std::string hold(const std::string& name, const Value& item) {
    held_.emplace_back(name, &item);
    return entry_of_[&item] = add(name, item);
  }

  void copy_entries(const Written& earlier, const Place& place) {
    for (size_t i = earlier.first_held; i < earlier.last_held; ++i) {
      const auto [old_name, item] = held_[i];
      const bool is_inside =
          old_name != earlier.place.name && old_name.starts_with(earlier.place.prefix);
      const std::string name =
          is_inside ? place.prefix + old_name.substr(earlier.place.prefix.size()) : place.name;
      if (!is_free(name)) continue;
      copies_.emplace_back(add(name, *item), entry_of_.at(item));
      held_.emplace_back(name, item);
    }
  }

  void data(std::string_view bytes, const Place& place) {
    if (bytes.size() <= longest_inline) return string(to_hex(bytes));
    list([&] { string(add(place.name, {.kind = Kind::tensor, .tensor = bytes_tensor(bytes)})); });
  }

  // ---- The values

  void value(const Value& item, const Place& place) {
    if (const auto found = written_.find(&item); found != written_.end()) {
      copy_entries(found->second, place);
      return tagged("same", [&] { integer(found->second.number); });
    }
    const size_t first_held = held_.size();
    first_time(item, place);
    if (item.is_shared && json_.back() == ']') {
      written_[&item] = {tagged_ - 1, place, first_held, held_.size()};
    }
  }

  void first_time(const Value& item, const Place& place) {
    switch (item.kind) {
      case Kind::none: return token("null");
      case Kind::boolean:
      case Kind::integer:
      case Kind::real: return number(item, place);
      case Kind::big_integer: return tagged("integer", [&] { data(item.text, place); });
      case Kind::text: return text(item, place);
      case Kind::bytes: return tagged("bytes", [&] { data(item.text, place); });
      case Kind::tuple: return sequence("tuple", item, place);
      case Kind::list: return sequence("list", item, place);
      case Kind::dict: return dict(item, place);
      case Kind::tensor: return tensor(item, place);
      case Kind::array: return array(item, place);
      case Kind::global: return tagged("global", [&] { string(item.text); });
      case Kind::object: return object(item, place);
      default: fail<ValueError>("save: {}", why_unreadable(item));
    }
  }

  void number(const Value& item, const Place& place) {
    if (place.is_public && is_free(place.name)) {
      const Value entry = {.kind = Kind::tensor, .tensor = number_tensor(item)};
      return tagged("entry", [&] { string(add(place.name, entry)); });
    }
    if (item.kind == Kind::boolean) return boolean(item.integer != 0);
    if (item.kind == Kind::integer) return integer(item.integer);
    if (!std::isfinite(item.real)) {
      return tagged("float", [&] { integer(std::bit_cast<int64_t>(item.real)); });
    }
    const std::string digits = fmt::format("{}", item.real);
    token(digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits);
  }

  void text(const Value& item, const Place& place) {
    if (!is_utf8(item.text)) return tagged("text", [&] { data(item.text, place); });
    // NumPy takes a NUL at the end for padding.
    if (place.is_public && is_free(place.name) && !item.text.ends_with('\0')) {
      names_.insert(place.name);
      flat_.metadata.emplace_back(place.name, item.text);
      return tagged("entry", [&] { string(place.name); });
    }
    if (item.is_shared && item.text.size() > longest_inline) {
      return tagged("string", [&] { string(item.text); });
    }
    string(item.text);
  }

  static Place inside(const Place& outer, const std::string& key, bool is_public = false) {
    return {outer.prefix + key, outer.prefix + key + ".", is_public && outer.is_public};
  }

  void sequence(const std::string& tag, const Value& container, const Place& place) {
    const Tensor numbers =
        place.is_public && is_free(place.name) ? packed_numbers(container.items) : Tensor();
    if (numbers.defined()) {
      count(numbers.numel());
      return tagged("numbers", [&] {
        string(tag);
        string(add(place.name, {.kind = Kind::tensor, .tensor = numbers}));
      });
    }
    tagged(tag, [&] {
      for (int64_t i = 0; const Value* item : container.items) {
        value(*item, inside(place, std::to_string(i++)));
      }
    });
  }

  void dict(const Value& container, const Place& place) {
    tagged("dict", [&] {
      for (size_t i = 0; i < container.items.size(); i += 2) {
        const Value& key = *container.items[i];
        value(key, aside);
        value(*container.items[i + 1], inside(place, key_name(key, i / 2), key.kind == Kind::text));
      }
    });
  }

  void object(const Value& item, const Place& place) {
    const Place not_public = {place.name, place.prefix};
    tagged("object", [&] {
      string(item.text);
      for (const Value::Part part :
           {Value::arguments, Value::appended, Value::entries, Value::state}) {
        value(*item.items[part], part == Value::entries ? place : not_public);
      }
    });
  }

  void tensor(const Value& item, const Place& place) {
    tagged("tensor", [&] {
      string(hold(place.name, item));
      boolean(item.requires_grad);
      boolean(item.is_parameter);
      if (const auto tie = ties_.places.find(&item); tie != ties_.places.end()) {
        list([&] {
          integer(static_cast<int64_t>(tie->second.block));
          integer(tie->second.offset);
          integers(item.tensor.stride());
        });
      } else {
        token("null");
      }
      if (item.items.empty()) return token("null");
      value(*item.items[0], inside(place, "#"));
    });
  }

  void array(const Value& item, const Place& place) {
    // In a .npz file, an array of one string would come back as metadata.
    const bool is_entry = !item.items.empty() || (place.is_public && item.text[1] != 'U');
    tagged("array", [&] {
      string(item.text);
      integers(npy::shape_of(item));
      boolean(item.is_scalar);
      if (is_entry) return list([&] { string(hold(place.name, item)); });
      string(to_hex(PackedElements(item.tensor).bytes()));
    });
  }

  const Place aside = {"#", "#."};
  const Ties ties_;
  Document flat_ = flat_document();
  std::string json_;
  int64_t count_ = 16;  ///< more than the values around the root
  int64_t tagged_ = 0;
  int64_t numbered_ = 0;
  std::unordered_set<std::string> names_ = {structure_key, std::string(safetensors::metadata_key)};
  std::unordered_map<const Value*, Written> written_;
  std::unordered_map<const Value*, std::string> entry_of_;
  std::vector<std::pair<std::string, const Value*>> held_;  ///< tensors and arrays, by their paths
  std::vector<std::pair<std::string, std::string>> copies_;
};

}  // namespace

Document with_flat_names(const Document& nested) { return StructureWriter(nested).take(); }

}  // namespace retape::detail
