#include "pytorch/pickle.h"

#include <algorithm>
#include <bit>
#include <map>

#include "elements.h"
#include "pytorch/opcodes.h"
#include "text.h"

namespace retape::detail::pickle {
namespace {

constexpr size_t max_objects = 4'000'000;
constexpr size_t longest_global = 1000;

class Unpickler {
 public:
  Unpickler(std::string_view bytes, Objects& objects, const Source& source,
            FunctionRef<void(const std::string&)> check_global)
      : bytes_(bytes), objects_(objects), source_(source), check_global_(check_global) {}

  const Object& run() {
    for (Opcode opcode; (opcode = static_cast<Opcode>(take(1)[0])) != Opcode::stop;) {
      step(opcode);
      if (std::max({objects_.size(), stack_.size(), marks_.size(), memo_.size()}) > max_objects) {
        source_.reject("its pickle has more than {} objects", max_objects);
      }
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

      case Opcode::none: return push({});
      case Opcode::newtrue: return push({.kind = Kind::boolean, .integer = 1});
      case Opcode::newfalse: return push({.kind = Kind::boolean, .integer = 0});
      case Opcode::binint: return push_signed(take(4));
      case Opcode::binint1: return push({.kind = Kind::integer, .integer = number(1)});
      case Opcode::binint2: return push({.kind = Kind::integer, .integer = number(2)});
      case Opcode::long1: return push_signed(take(number(1)));
      case Opcode::binfloat: return push_real(take(8));
      case Opcode::binunicode: return push_text(take(number(4)));
      case Opcode::short_binunicode: return push_text(take(number(1)));

      case Opcode::empty_tuple: return wrap(Kind::tuple, 0);
      case Opcode::tuple1: return wrap(Kind::tuple, 1);
      case Opcode::tuple2: return wrap(Kind::tuple, 2);
      case Opcode::tuple3: return wrap(Kind::tuple, 3);
      case Opcode::tuple: return wrap(Kind::tuple, since_mark());
      case Opcode::empty_list: return wrap(Kind::list, 0);
      case Opcode::append: return extend(Kind::list, 1);
      case Opcode::appends: return extend(Kind::list, since_mark());
      case Opcode::empty_dict: return wrap(Kind::dict, 0);
      case Opcode::setitem: return extend(Kind::dict, 2);
      case Opcode::setitems: return extend(Kind::dict, since_mark());

      case Opcode::binput: return remember(number(1));
      case Opcode::long_binput: return remember(number(4));
      case Opcode::memoize: return remember(std::ssize(memo_));
      case Opcode::binget: return recall(number(1));
      case Opcode::long_binget: return recall(number(4));

      case Opcode::global: {
        const std::string_view module = line();
        return push_global(module, line());
      }
      case Opcode::stack_global: {
        const auto names = pop(2);
        check(names[0]->kind == Kind::text && names[1]->kind == Kind::text, "a global has no name");
        return push_global(names[0]->text, names[1]->text);
      }
      case Opcode::reduce: return reduce();
      case Opcode::binpersid: return wrap(Kind::persistent, 1);
      case Opcode::build:  // A state dict's attributes are only the versions of its modules.
        pop(1);
        return check(top().kind == Kind::dict, "it sets attributes of what is not a dict");
      default:
        source_.reject(
            "its pickle has opcode {:#04x} at byte {}; only tensors, numbers, strings, lists, "
            "tuples and dicts are read",
            static_cast<unsigned char>(opcode), position_ - 1);
    }
  }

  void check(bool holds, const char* fault) const {
    if (!holds) source_.reject("its pickle is damaged before byte {}: {}", position_, fault);
  }

  // ---- The bytes

  std::string_view take(size_t count) {
    check(count <= bytes_.size() - position_, "it is truncated");
    position_ += count;
    return bytes_.substr(position_ - count, count);
  }

  int64_t number(size_t width) { return static_cast<int64_t>(from_little_endian(take(width))); }

  std::string_view line() {
    const std::string_view text = take(bytes_.find('\n', position_) - position_);
    take(1);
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

  Object& top() const {
    check(above_mark() > 0, "its stack is empty");
    return *stack_.back();
  }

  std::vector<const Object*> pop(size_t count) {
    check(count <= above_mark(), "its stack is empty");
    std::vector<const Object*> items(stack_.end() - static_cast<int64_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  void push(Object object) { stack_.push_back(&objects_.emplace_back(std::move(object))); }

  // ---- The opcodes

  void push_signed(std::string_view bytes) {
    const bool negative = !bytes.empty() && static_cast<signed char>(bytes.back()) < 0;
    if (bytes.size() <= 8) {
      std::string whole(bytes);
      whole.resize(8, negative ? '\xff' : '\0');
      push({.kind = Kind::integer, .integer = static_cast<int64_t>(from_little_endian(whole))});
      return;
    }
    // An integer beyond int64, as seeds often are, is kept as text in hexadecimal.
    if (negative) source_.reject("it has an integer below the range of int64");
    std::string digits;
    for (const unsigned char byte : bytes) digits.insert(0, fmt::format("{:02x}", byte));
    digits.erase(0, std::min(digits.find_first_not_of('0'), digits.size() - 1));
    push_text("0x" + digits);
  }

  void push_real(std::string_view big_endian) {
    const uint64_t bits = __builtin_bswap64(from_little_endian(big_endian));
    push({.kind = Kind::real, .real = std::bit_cast<double>(bits)});
  }

  void push_text(std::string_view text) {
    check(is_utf8(text), "a string is not UTF-8");
    push({.kind = Kind::text, .text = std::string(text)});
  }

  void push_global(std::string_view module, std::string_view name) {
    check(module.size() + name.size() <= longest_global, "a global's name is too long");
    std::string path = fmt::format("{}.{}", module, name);
    check_global_(path);
    push({.kind = Kind::global, .text = std::move(path)});
  }

  void wrap(Kind kind, size_t count) { push({.kind = kind, .items = pop(count)}); }

  void extend(Kind kind, size_t count) {
    const auto items = pop(count);
    check(top().kind == kind && (kind == Kind::list || count % 2 == 0),
          "it adds to what cannot take the items");
    top().items.insert(top().items.end(), items.begin(), items.end());
  }

  void remember(int64_t key) { memo_[key] = &top(); }

  void recall(int64_t key) {
    const auto found = memo_.find(key);
    check(found != memo_.end(), "it refers to an object that it has not given");
    stack_.push_back(found->second);
  }

  void reduce() {
    wrap(Kind::call, 2);
    const Object& callable = *top().items[0];
    const Object& arguments = *top().items[1];
    check(callable.kind == Kind::global && arguments.kind == Kind::tuple, "a call is malformed");
    // An OrderedDict starts empty, and later opcodes fill it.
    if (callable.text == "collections.OrderedDict" && arguments.items.empty()) {
      top() = {.kind = Kind::dict};
    }
  }

  std::string_view bytes_;
  size_t position_ = 0;
  Objects& objects_;
  const Source& source_;
  FunctionRef<void(const std::string&)> check_global_;
  std::vector<Object*> stack_;
  std::vector<size_t> marks_;
  std::map<int64_t, Object*> memo_;
};

}  // namespace

const Object& parse(std::string_view bytes, Objects& objects, const Source& source,
                    FunctionRef<void(const std::string&)> check_global) {
  return Unpickler(bytes, objects, source, check_global).run();
}

}  // namespace retape::detail::pickle
