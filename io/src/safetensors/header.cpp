#include "safetensors/header.h"

#include <nlohmann/json.hpp>
#include <optional>

#include "json.h"
#include "text.h"

// The text is taken as a stream of events rather than as a tree, which would lose the order and
// the repeated keys, and be as deep and as large as a file cares to make it.

namespace retape::detail::safetensors {
namespace {

using Json = nlohmann::json;

constexpr int deepest_nesting = 64;

class Parser final : public nlohmann::json_sax<Json> {
 public:
  explicit Parser(const Source& source) : source_(source) {}

  Header take() { return std::move(header_); }

  bool start_object(size_t /*size*/) override {
    if (depth_ > top && !in_unknown_field()) refuse("an object");
    if (depth_ == top) fields_ = {};
    return descend();
  }

  bool key(std::string& key) override {
    if (depth_ <= member) (depth_ == top ? name_ : field_) = std::move(key);
    return true;
  }

  bool end_object() override {
    if (--depth_ == top && !in_metadata()) finish_entry();
    return true;
  }

  bool start_array(size_t /*size*/) override {
    if (in_unknown_field()) return descend();
    if (depth_ != member || in_metadata() || field_ == "dtype") refuse("a list");
    set(list(), Shape());
    return descend();
  }

  bool end_array() override {
    --depth_;
    return true;
  }

  bool string(std::string& text) override {
    if (depth_ == member && in_metadata()) {
      header_.notes.emplace_back(field_, std::move(text));
    } else if (depth_ == member && field_ == "dtype") {
      set(fields_.dtype, std::move(text));
    } else {
      skip("a string");
    }
    return true;
  }

  bool number_unsigned(uint64_t value) override {
    if (depth_ != item || in_unknown_field()) return skip("a number");
    if (value > INT64_MAX) refuse("a number that is too large");
    if (list()->size() == max_rank) refuse(fmt::format("more than {} numbers", max_rank));
    list()->push_back(static_cast<int64_t>(value));
    return true;
  }

  bool null() override { return (depth_ == top && in_metadata()) || skip("null"); }
  bool boolean(bool /*value*/) override { return skip("a boolean"); }
  bool number_integer(int64_t /*value*/) override { return skip("a negative number"); }
  bool binary(binary_t& /*value*/) override { return skip("binary data"); }
  bool number_float(double /*value*/, const std::string& /*text*/) override {
    return skip("a number that is no 64-bit integer");
  }

  bool parse_error(size_t position, const std::string& token,
                   const Json::exception& /*error*/) override {
    source_.reject("its safetensors header is not valid JSON at byte {}, after {}", position,
                   quote(token));
  }

 private:
  // Depths: among the names, among a tensor's fields or the notes, and inside a field's list.
  static constexpr int top = 1, member = 2, item = 3;

  struct Fields {
    std::optional<std::string> dtype;
    std::optional<Shape> shape;
    std::optional<Shape> offsets;
  };

  bool in_metadata() const { return name_ == metadata_key; }

  /// In a field that the format does not define. Other readers ignore those too.
  bool in_unknown_field() const {
    return depth_ >= member && !in_metadata() && field_ != "dtype" && field_ != "shape" &&
           field_ != "data_offsets";
  }

  std::optional<Shape>& list() { return field_ == "shape" ? fields_.shape : fields_.offsets; }

  bool descend() {
    if (++depth_ > deepest_nesting) {
      source_.reject("its header is nested more than {} deep", deepest_nesting);
    }
    return true;
  }

  template <class T>
  void set(std::optional<T>& field, T value) const {
    if (field) source_.reject("tensor {} has {} twice", quote(name_), quote(field_));
    field = std::move(value);
  }

  bool skip(std::string_view what) const {
    if (!in_unknown_field()) refuse(what);
    return true;
  }

  [[noreturn]] void refuse(std::string_view what) const {
    if (depth_ <= top)
      source_.reject("its header has {} for {}, not an object", what, quote(name_));
    source_.reject("its header cannot have {} in {} of {}", what, quote(field_), quote(name_));
  }

  void finish_entry() {
    auto& [dtype, shape, offsets] = fields_;
    if (!dtype || !shape || !offsets || offsets->size() != 2) {
      source_.reject("tensor {} needs a dtype, a shape and two data_offsets", quote(name_));
    }
    header_.entries.push_back({name_, *dtype, *shape, (*offsets)[0], (*offsets)[1]});
  }

  const Source& source_;
  Header header_;
  int depth_ = 0;
  std::string name_;
  std::string field_;
  Fields fields_;
};

void add_item(std::string& list, const std::string& item) {
  list += (list.empty() ? "" : ",") + item;
}

}  // namespace

Header parse_header(const std::string& json, const Source& source) {
  Parser parser(source);
  Json::sax_parse(json, &parser);
  return parser.take();
}

std::string print_header(const Header& header) {
  std::string notes;
  for (const auto& [key, text] : header.notes)
    add_item(notes, json_string(key) + ":" + json_string(text));
  std::string members = notes.empty() ? "" : fmt::format(R"("{}":{{{}}})", metadata_key, notes);
  for (const Entry& entry : header.entries) {
    std::string sizes;
    for (const int64_t size : entry.shape) add_item(sizes, std::to_string(size));
    add_item(members,
             fmt::format(R"({}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                         json_string(entry.name), entry.dtype, sizes, entry.begin, entry.end));
  }
  return "{" + members + "}";
}

}  // namespace retape::detail::safetensors
