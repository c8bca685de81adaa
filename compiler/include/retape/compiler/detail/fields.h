#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

// C++ cannot list a struct's fields. For an aggregate it can count how many initialisers fit, and
// then bind that many names.

namespace retape::detail {

inline constexpr size_t max_fields = 16;

template <size_t>
struct AnyField {
  template <class T>
  operator T() const&&;
};

template <class Derived>
struct AnyBase {
  template <class T>
    requires(std::is_base_of_v<T, Derived> && !std::is_same_v<T, Derived>)
  operator T() const&&;
};

/// Zero if the fields cannot be bound.
template <class T, size_t... I>
consteval size_t count_fields(std::index_sequence<I...> /*counted*/) {
  constexpr size_t count = sizeof...(I);
  if constexpr (count > max_fields) {
    return 0;
  } else if constexpr (
      !requires { T{AnyField<I>()...}; } || requires { T{AnyField<I>()..., AnyField<count>()}; }) {
    return count_fields<T>(std::make_index_sequence<count + 1>());
  } else {
    // Braces count each element of an array, which parentheses cannot fill.
    return std::is_constructible_v<T, AnyField<I>...> ? count : 0;
  }
}

template <class T>
inline constexpr size_t field_count = count_fields<T>(std::index_sequence<>());

template <class T, size_t... I>
consteval bool takes_base_first(std::index_sequence<I...> /*others*/) {
  return std::is_constructible_v<T, AnyBase<T>, AnyField<I>...>;
}

template <class T>
concept HasBase =
    takes_base_first<T>(std::make_index_sequence<field_count<T> - (field_count<T> > 0 ? 1 : 0)>());

template <class T>
concept HasFields =
    std::is_aggregate_v<T> && std::is_class_v<T> && !HasBase<T> && (field_count<T> > 0);

/// Calls `visit` with all the fields.
template <HasFields T, class Visit>
void with_fields(const T& value, const Visit& visit) {
#define RETAPE_BIND_FIELDS(count, ...)     \
  if constexpr (field_count<T> == count) { \
    const auto& [__VA_ARGS__] = value;     \
    visit(__VA_ARGS__);                    \
  }
  RETAPE_BIND_FIELDS(1, a)
  RETAPE_BIND_FIELDS(2, a, b)
  RETAPE_BIND_FIELDS(3, a, b, c)
  RETAPE_BIND_FIELDS(4, a, b, c, d)
  RETAPE_BIND_FIELDS(5, a, b, c, d, e)
  RETAPE_BIND_FIELDS(6, a, b, c, d, e, f)
  RETAPE_BIND_FIELDS(7, a, b, c, d, e, f, g)
  RETAPE_BIND_FIELDS(8, a, b, c, d, e, f, g, h)
  RETAPE_BIND_FIELDS(9, a, b, c, d, e, f, g, h, i)
  RETAPE_BIND_FIELDS(10, a, b, c, d, e, f, g, h, i, j)
  RETAPE_BIND_FIELDS(11, a, b, c, d, e, f, g, h, i, j, k)
  RETAPE_BIND_FIELDS(12, a, b, c, d, e, f, g, h, i, j, k, l)
  RETAPE_BIND_FIELDS(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  RETAPE_BIND_FIELDS(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
  RETAPE_BIND_FIELDS(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
  RETAPE_BIND_FIELDS(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
#undef RETAPE_BIND_FIELDS
}

}  // namespace retape::detail
