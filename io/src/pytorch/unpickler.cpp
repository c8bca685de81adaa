#include "pytorch/unpickler.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <map>

#include "elements.h"
#include "pytorch/opcodes.h"
#include "text.h"
#include "values.h"

namespace retape::detail::pickle {
namespace {

constexpr size_t longest_line = 1000;
constexpr int64_t window_bytes = 1 << 16;

/// Protocol 2 spells the built-in names as Python 2 did.
std::string modern_name(std::string_view module, std::string_view name) {
  if (module != "__builtin__") return fmt::format("{}.{}", module, name);
  return fmt::format("builtins.{}", name == "xrange"    ? "range"
                                    : name == "long"    ? "int"
                                    : name == "unicode" ? "str"
                                                        : name);
}

class Unpickler {
 public:
  Unpickler(const Source& source, int64_t& position, Document& document)
      : source_(source), position_(position), document_(document) {}

  Value& run() {
    for (Opcode opcode; (opcode = static_cast<Opcode>(take(1)[0])) != Opcode::stop;) {
      if (++count_ > most_values)
        source_.reject("its pickle has more than {} opcodes", most_values);
      step(opcode);
    }
    check(stack_.size() == 1 && marks_.empty(), "it does not end with one object");
    return top();
  }

 private:
  void step(Opcode opcode) {
    switch (opcode) {
      case Opcode::proto: return check(number(1) <= 5, "its protocol is later than 5");
      case Opcode::frame: return void(take(8));
      case Opcode::mark: return marks_.push_back(stack_.size());
      case Opcode::pop: return void(pop(1));
      case Opcode::pop_mark: return void(pop(since_mark()));

      case Opcode::none: return push({});
      case Opcode::newtrue: return push({.kind = Kind::boolean, .integer = 1});
      case Opcode::newfalse: return push({.kind = Kind::boolean, .integer = 0});
      case Opcode::int_: return push_decimal(line());
      case Opcode::binint: return push_signed(take(4));
      case Opcode::binint1: return push({.kind = Kind::integer, .integer = number(1)});
      case Opcode::binint2: return push({.kind = Kind::integer, .integer = number(2)});
      case Opcode::long1: return push_signed(take(number(1)));
      case Opcode::long4: return push_signed(take(number(4)));
      case Opcode::binfloat: return push_real(take(8));

      case Opcode::short_binunicode: return push_string(Kind::text, 1);
      case Opcode::binunicode: return push_string(Kind::text, 4);
      case Opcode::binunicode8: return push_string(Kind::text, 8);
      case Opcode::short_binstring: return push_python2_string(1);
      case Opcode::binstring: return push_python2_string(4);
      case Opcode::short_binbytes: return push_string(Kind::bytes, 1);
      case Opcode::binbytes: return push_string(Kind::bytes, 4);
      case Opcode::binbytes8: return push_string(Kind::bytes, 8);
      case Opcode::bytearray8:
        push_string(Kind::bytes, 8);
        return convert_top("builtins.bytearray");

      case Opcode::empty_tuple: return wrap(Kind::tuple, 0);
      case Opcode::tuple1: return wrap(Kind::tuple, 1);
      case Opcode::tuple2: return wrap(Kind::tuple, 2);
      case Opcode::tuple3: return wrap(Kind::tuple, 3);
      case Opcode::tuple: return wrap(Kind::tuple, since_mark());
      case Opcode::empty_list: return wrap(Kind::list, 0);
      case Opcode::append: return extend(Kind::list, 1);
      case Opcode::appends:
      case Opcode::additems: return extend(Kind::list, since_mark());
      case Opcode::empty_dict: return wrap(Kind::dict, 0);
      case Opcode::setitem: return extend(Kind::dict, 2);
      case Opcode::setitems: return extend(Kind::dict, since_mark());
      case Opcode::empty_set: wrap(Kind::list, 0); return convert_top("builtins.set");
      case Opcode::frozenset:
        wrap(Kind::list, since_mark());
        return convert_top("builtins.frozenset");

      case Opcode::binput: return remember(number(1));
      case Opcode::long_binput: return remember(number(4));
      case Opcode::memoize: return remember(std::ssize(memo_));
      case Opcode::binget: return recall(number(1));
      case Opcode::long_binget: return recall(number(4));

      case Opcode::global: {
        const std::string module = line();
        return push_global(module, line());
      }
      case Opcode::stack_global: {
        const auto names = pop(2);
        check(names[0]->kind == Kind::text && names[1]->kind == Kind::text, "a global has no name");
        return push_global(names[0]->text, names[1]->text);
      }
      case Opcode::newobj_ex: pop(1); [[fallthrough]];  // No class that is read takes keywords.
      case Opcode::newobj:
      case Opcode::reduce: return call();
      case Opcode::obj: wrap(Kind::tuple, since_mark() - 1); return call();
      case Opcode::build: return build();
      case Opcode::binpersid: return wrap(Kind::storage, 1);
      default:
        source_.reject("its pickle has opcode {:#04x} at byte {}, which torch.save does not write",
                       static_cast<unsigned char>(opcode), position_ - 1);
    }
  }

  void check(bool holds, const char* fault) const {
    if (!holds) source_.reject("its pickle is damaged before byte {}: {}", position_, fault);
  }

  // ---- The bytes

  /// They last until the next call.
  std::string_view take(uint64_t count) {
    const int64_t left = source_.size() - position_;
    check(count <= static_cast<uint64_t>(left), "it is truncated");
    if (count > ahead_.size()) {
      window_ =
          source_.text(position_, std::clamp<int64_t>(window_bytes, count, left), "its pickle");
      ahead_ = window_;
    }
    const std::string_view bytes = ahead_.substr(0, count);
    ahead_.remove_prefix(count);
    position_ += static_cast<int64_t>(count);
    return bytes;
  }

  int64_t number(size_t width) { return static_cast<int64_t>(from_little_endian(take(width))); }

  std::string line() {
    std::string text;
    for (char next; (next = take(1)[0]) != '\n'; text += next) {
      check(text.size() < longest_line, "a line is too long");
    }
    return text;
  }

  // ---- The stack

  size_t above_mark() const { return stack_.size() - (marks_.empty() ? 0 : marks_.back()); }

  size_t since_mark() {
    check(!marks_.empty(), "a mark is missing");
    const size_t count = above_mark();
    marks_.pop_back();
    return count;
  }

  Value& top() const {
    check(above_mark() > 0, "its stack is empty");
    return *stack_.back();
  }

  std::vector<Value*> pop(size_t count) {
    check(count <= above_mark(), "its stack is empty");
    std::vector<Value*> items(stack_.end() - static_cast<int64_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  void push(Value value) { stack_.push_back(document_.add(std::move(value))); }

  // ---- The opcodes

  void push_decimal(const std::string& digits) {
    int64_t value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    check(error == std::errc() && *end == '\0', "an integer is malformed");
    push({.kind = Kind::integer, .integer = value});
  }

  void push_signed(std::string_view bytes) {
    if (bytes.size() > 8) return push({.kind = Kind::big_integer, .text = std::string(bytes)});
    std::string whole(bytes);
    whole.resize(8, !bytes.empty() && static_cast<signed char>(bytes.back()) < 0 ? '\xff' : '\0');
    push({.kind = Kind::integer, .integer = static_cast<int64_t>(from_little_endian(whole))});
  }

  void push_real(std::string_view big_endian) {
    const uint64_t bits = __builtin_bswap64(from_little_endian(big_endian));
    push({.kind = Kind::real, .real = std::bit_cast<double>(bits)});
  }

  void push_string(Kind kind, size_t width_of_size) {
    push({.kind = kind, .text = std::string(take(number(width_of_size)))});
  }

  // Python 2 had one type for text and bytes, which torch.load decodes as UTF-8.
  void push_python2_string(size_t width_of_size) {
    push_string(Kind::text, width_of_size);
    if (!is_utf8(top().text)) top().kind = Kind::bytes;
  }

  void push_global(std::string_view module, std::string_view name) {
    check(module.size() + name.size() <= longest_line, "a global's name is too long");
    push({.kind = Kind::global, .text = modern_name(module, name)});
  }

  void wrap(Kind kind, size_t count) { push({.kind = kind, .items = pop(count)}); }

  void extend(Kind kind, size_t count) {
    const auto items = pop(count);
    Value* container = &top();
    if (container->kind == Kind::object) {
      Value*& part = container->items[kind == Kind::list ? Value::appended : Value::entries];
      if (part->items.empty()) part = document_.add({.kind = kind});
      container = part;
    }
    check(container->kind == kind && (kind == Kind::list || count % 2 == 0),
          "it adds to what cannot take the items");
    container->items.insert(container->items.end(), items.begin(), items.end());
  }

  void remember(int64_t key) { memo_[key] = &top(); }

  void recall(int64_t key) {
    const auto found = memo_.find(key);
    check(found != memo_.end(), "it refers to an object that it has not given");
    stack_.push_back(found->second);
  }

  void push_object(std::string name, Value* arguments) {
    push({.kind = Kind::object,
          .text = std::move(name),
          .items = {arguments, no_items_, no_entries_, no_state_}});
  }

  void convert_top(std::string type) {
    wrap(Kind::tuple, 1);
    push_object(std::move(type), pop(1)[0]);
  }

  void call() {
    const auto parts = pop(2);
    const Value* callable = parts[0];
    // The format before PyTorch 1.6 refers to a module's class as ("module", class, file, source).
    if (callable->kind == Kind::storage && callable->items[0]->items.size() == 4) {
      callable = callable->items[0]->items[1];
    }
    check((callable->kind == Kind::global || callable->kind == Kind::object) &&
              parts[1]->kind == Kind::tuple,
          "a call is malformed");
    const std::string name = callable->text.substr(0, longest_line);
    push_object(callable->kind == Kind::global ? name : name + "()", parts[1]);
  }

  void build() {
    Value* state = pop(1)[0];
    check(top().kind == Kind::object, "it sets attributes of what is no object");
    top().items[Value::state] = state;
  }

  const Source& source_;
  int64_t& position_;
  Document& document_;
  std::string window_;
  std::string_view ahead_;  ///< the part of the window from the position on
  int64_t count_ = 0;
  std::vector<Value*> stack_;
  std::vector<size_t> marks_;
  std::map<int64_t, Value*> memo_;
  // Most objects have only arguments, and share these.
  Value* no_items_ = document_.add({.kind = Kind::list});
  Value* no_entries_ = document_.add({.kind = Kind::dict});
  Value* no_state_ = document_.add({});
};

}  // namespace

Value& parse(const Source& source, int64_t& position, Document& document) {
  return Unpickler(source, position, document).run();
}

}  // namespace retape::detail::pickle
