#include "json.h"

#include <nlohmann/json.hpp>

#include "text.h"
#include "values.h"

namespace retape::detail {
namespace {

/// The library's own tree would lose the order of keys, and has no limit on its size.
class ValueBuilder final : public nlohmann::json_sax<nlohmann::json> {
 public:
  ValueBuilder(Document& document, const Source& source) : document_(document), source_(source) {}

  Value& root() const { return *outside_.items[0]; }

  bool null() override { return add({}); }
  bool boolean(bool value) override { return add({.kind = Kind::boolean, .integer = value}); }
  bool number_integer(int64_t value) override {
    return add({.kind = Kind::integer, .integer = value});
  }
  bool number_unsigned(uint64_t value) override {
    return value <= INT64_MAX ? number_integer(static_cast<int64_t>(value))
                              : add({.kind = Kind::real, .real = static_cast<double>(value)});
  }
  bool number_float(double value, const std::string& /*text*/) override {
    return add({.kind = Kind::real, .real = value});
  }
  bool string(std::string& text) override { return add({.kind = Kind::text, .text = text}); }
  bool key(std::string& text) override { return string(text); }
  bool binary(binary_t& /*value*/) override { return null(); }

  bool start_object(size_t /*size*/) override { return open(Kind::dict); }
  bool start_array(size_t /*size*/) override { return open(Kind::list); }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    open_.pop_back();
    return true;
  }

  bool parse_error(size_t position, const std::string& token,
                   const nlohmann::json::exception& /*error*/) override {
    source_.reject("it is not valid JSON at byte {}, after {}", position, quote(token));
  }

 private:
  bool add(Value value) {
    if (++count_ > most_values) source_.reject("it has more than {} values", most_values);
    open_.back()->items.push_back(document_.add(std::move(value)));
    return true;
  }

  bool open(Kind kind) {
    add({.kind = kind});
    open_.push_back(open_.back()->items.back());
    return true;
  }

  Document& document_;
  const Source& source_;
  Value outside_;
  std::vector<Value*> open_ = {&outside_};
  int64_t count_ = 0;
};

}  // namespace

Value& parse_json(std::string_view text, Document& document, const Source& source) {
  ValueBuilder builder(document, source);
  nlohmann::json::sax_parse(text, &builder);
  return builder.root();
}

Value* member_of(const Value& dict, std::string_view key) {
  for (size_t i = 0; dict.kind == Kind::dict && i < dict.items.size(); i += 2) {
    if (dict.items[i]->text == key) return dict.items[i + 1];
  }
  return nullptr;
}

std::string json_string(const std::string& text) { return nlohmann::json(text).dump(); }

}  // namespace retape::detail
