#pragma once

#include <map>
#include <protozero/pbf_reader.hpp>
#include <string>
#include <string_view>

#include "format/fields.h"
#include "retape/io/detail/utf8.h"

namespace retape::onnx {

/// The fields of one message. protozero only asserts that a field has the wire type that is asked
/// for, so this checks it. Damage throws a protozero::exception.
class Message {
 public:
  explicit Message(std::string_view bytes) : reader_(bytes.data(), bytes.size()) {}

  bool next() { return reader_.next(); }
  uint32_t field() const { return reader_.tag(); }
  void skip() { reader_.skip(); }

  int64_t integer() { return as(Type::varint).get_int64(); }
  float single() { return as(Type::fixed32).get_float(); }
  std::string_view bytes() {
    const protozero::data_view view = as(Type::length_delimited).get_view();
    return {view.data(), view.size()};
  }
  std::string text() { return detail::as_utf8(bytes()); }
  Message message() { return Message(bytes()); }

  /// A repeated field may come packed or one number at a time.
  template <class List>
  void append_integers(List& list) {
    if (!is_packed()) return list.push_back(integer());
    for (const int64_t value : reader_.get_packed_int64()) list.push_back(value);
  }
  template <class List>
  void append_floats(List& list) {
    if (!is_packed()) return list.push_back(single());
    for (const float value : reader_.get_packed_float()) list.push_back(value);
  }
  template <class List>
  void append_doubles(List& list) {
    if (!is_packed()) return list.push_back(as(Type::fixed64).get_double());
    for (const double value : reader_.get_packed_double()) list.push_back(value);
  }

  /// Reads a StringStringEntryProto. The value stays as it is, since it may be a path.
  void add_entry(std::map<std::string, std::string>& entries) {
    std::string key;
    std::string value;
    for (Message entry = message(); entry.next();) {
      // Once a field has been read, protozero may forget its number.
      std::string& target = entry.field() == field::entry::key ? key : value;
      target = entry.bytes();
    }
    entries[key] = value;
  }

 private:
  using Type = protozero::pbf_wire_type;

  bool is_packed() const { return reader_.wire_type() == Type::length_delimited; }
  protozero::pbf_reader& as(Type type) {
    if (reader_.wire_type() != type) throw protozero::unknown_pbf_wire_type_exception();
    return reader_;
  }

  protozero::pbf_reader reader_;
};

}  // namespace retape::onnx
