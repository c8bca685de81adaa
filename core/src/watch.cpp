#include "retape/core/watch.h"

#include <algorithm>
#include <cstring>

namespace retape::detail {

bool is_library_type(const std::type_info& type) {
  const std::string_view name = type.name();
  return name.starts_with("St") || name.starts_with("NSt") || name.starts_with("N6retape");
}

void Watch::mark(const char* kind, int argument, std::string_view name) {
  marks.push_back({kind, name, argument, words.size(), tensors.size()});
}

void Watch::tensor(const Tensor& handle) {
  word(handle.defined() ? 1 : 0);
  if (handle.defined()) tensors.push_back(&handle.impl());
}

void Watch::bytes(const void* start, size_t count) {
  word(count);
  if (count == 0) return;
  const size_t first = words.size();
  words.resize(first + (count + 7) / 8);
  std::memcpy(&words[first], start, count);
}

void Watch::generator(Generator& source) {
  // Which of them are the same matters, and so does which is the default.
  word(std::ranges::find(generators, &source) - generators.begin());
  word(&source == &default_generator() ? 1 : 0);
  generators.push_back(&source);
}

void Watch::clear() {
  words.clear();
  tensors.clear();
  generators.clear();
  objects.clear();
  marks.clear();
  refusal = nullptr;
}

Ref<Watchable::Lifetime> Watchable::lifetime() const {
  if (!lifetime_) {
    auto made = make_ref<Lifetime>();
    made->object = this;
    Lifetime* none = nullptr;
    if (lifetime_.compare_exchange_strong(none, made.get())) made.leak();
  }
  return Ref<Lifetime>::share(lifetime_);
}

Watchable::~Watchable() {
  if (const auto own = Ref<Lifetime>::adopt(lifetime_)) own->object = nullptr;
}

}  // namespace retape::detail
