#pragma once

#include <string>
#include <type_traits>
#include <utility>

#include "retape/compiler/detail/fields.h"
#include "retape/core/watch.h"
#include "retape/nn/module.h"
#include "retape/optim/optimizer.h"

// Takes the arguments and the result of a compiled function apart.

namespace retape::nn {
class DataParallel;
}  // namespace retape::nn

namespace retape::detail {

template <class T>
concept PlainValue = std::is_arithmetic_v<T> || std::is_enum_v<T> || Number<T> ||
                     std::is_same_v<T, Device> || std::is_same_v<T, Scalar>;

template <class T>
concept Optional = requires(const T& value) {
  value.has_value();
  *value;
};

template <class T>
concept TupleLike = requires { std::tuple_size<T>::value; };

/// A struct whose fields cannot be bound, as when one is an array.
template <class T>
concept PlainBytes =
    std::is_aggregate_v<T> && std::is_trivially_copyable_v<T> && std::is_copy_assignable_v<T>;

template <PlainValue T>
void show_value(Watch& watch, const T& value) {
  if constexpr (std::is_same_v<T, Scalar>) {
    double parts[2] = {};
    value.store(value.dtype(), parts);
    watch.word(static_cast<uint64_t>(value.dtype()));
    watch.bytes(parts, sizeof parts);
  } else if constexpr (std::is_same_v<T, long double>) {
    watch.number(static_cast<double>(value));
  } else {
    watch.bytes(&value, sizeof value);
  }
}

/// Gives `visitor.part` everything in a value that is no container, tuple or plain struct, and
/// `visitor.length` the size of each container.
template <class Visitor, class T>
void take_apart(Visitor& visitor, const T& value) {
  const auto each = [&](const auto&... parts) { (take_apart(visitor, parts), ...); };
  constexpr bool has_parts = Iterable<const T> || Optional<T> || TupleLike<T> || HasFields<T>;
  if constexpr (!has_parts || PlainValue<T> || std::is_same_v<T, Tensor> ||
                std::is_base_of_v<Watchable, T> || !Visitor::template enters<T>) {
    visitor.part(value);
  } else if constexpr (Iterable<const T>) {
    size_t count = 0;
    for (const auto& item : value) {
      visitor.length(++count);
      each(item);
    }
    visitor.length(0);
  } else if constexpr (Optional<T>) {
    visitor.length(value.has_value() ? 1 : 0);
    if (value.has_value()) each(*value);
  } else if constexpr (TupleLike<T>) {
    [&]<size_t... I>(std::index_sequence<I...>) {
      using std::get;
      each(get<I>(value)...);
    }(std::make_index_sequence<std::tuple_size_v<T>>());
  } else {
    with_fields(value, each);
  }
}

/// Shows an optimiser's state, and the members of a type of the program's own. `bytes` is the size
/// of its whole type, or zero if that is not known.
RETAPE_API void watch_optimizer(Watch& watch, const optim::Optimizer& optimizer, const void* start,
                                size_t bytes);

/// Shows arguments to a Watch.
struct ArgumentVisitor {
  /// A range that makes its items as it goes, such as a DataLoader, would be used up by a look.
  template <class T>
  static constexpr bool enters = !Iterable<const T> || std::is_array_v<T> || requires {
    typename T::value_type;
  } || std::is_same_v<T, StateDict>;

  void length(size_t count) { watch.word(count); }

  template <class T>
  void part(const T& value) {
    if constexpr (std::is_same_v<T, Tensor>) {
      watch.mark("a tensor", argument);
      watch.tensor(value);
    } else if constexpr (PlainValue<T>) {
      watch.mark(
          std::is_floating_point_v<T> || std::is_same_v<T, Scalar> || (Number<T> && sizeof(T) > 1)
              ? "a plain number"
              : "a value",
          argument);
      show_value(watch, value);
    } else if constexpr (std::is_base_of_v<nn::Module, T>) {
      watch.mark("a module", argument);
      nn::Visitor::watch_module(watch, value);
    } else if constexpr (std::is_base_of_v<optim::Optimizer, T>) {
      watch.mark("an optimiser", argument);
      watch_optimizer(watch, value, &value, typeid(value) == typeid(T) ? sizeof(T) : 0);
    } else if constexpr (std::is_same_v<T, nn::DataParallel>) {
      watch.refuse("it takes a DataParallel, which exchanges data with other ranks");
    } else if constexpr (std::is_same_v<T, Generator>) {
      watch.generator(const_cast<Generator&>(value));
    } else if constexpr (std::is_same_v<T, const char*>) {
      watch.text(value ? value : "");
    } else if constexpr (std::is_function_v<std::remove_pointer_t<T>>) {
      watch.word(reinterpret_cast<uintptr_t>(+value));
    } else if constexpr (std::is_empty_v<T> || std::is_null_pointer_v<T>) {
      watch.word(0);
    } else if constexpr (requires {
                           requires Nullable<const T> &&
                                        std::is_class_v<std::remove_reference_t<decltype(*value)>>;
                         }) {
      // A pointer to a number may stand for an array of any length, so it is not followed.
      length(value ? 1 : 0);
      if (value) take_apart(*this, *value);
    } else if constexpr (requires {
                           requires std::is_same_v<typename T::type&, decltype(value.get())>;
                         }) {
      take_apart(*this, value.get());
    } else if constexpr (PlainBytes<T>) {
      watch.mark("a value", argument);
      watch.bytes(&value, sizeof value);
    } else {
      watch.refuse(
          "an argument has a type that cannot be watched; pass tensors, numbers, modules, "
          "optimisers, generators, and plain structs or containers of those");
    }
  }

  Watch& watch;
  int argument;
};

/// Calls `visit` on each tensor of a result, defined or not, and shows the rest to a Watch if there
/// is one.
template <class Visit>
struct ResultVisitor {
  /// A view such as a span would still point at the first call's elements.
  template <class T>
  static constexpr bool enters =
      !Iterable<const T> || std::is_array_v<T> || std::is_aggregate_v<T> ||
      (!std::is_trivially_copyable_v<T> && ArgumentVisitor::enters<T>);

  void length(size_t count) {
    if (watch) watch->word(count);
  }

  template <class T>
  void part(const T& value) {
    if constexpr (std::is_same_v<T, Tensor>) {
      visit(const_cast<Tensor&>(value));
    } else if constexpr (PlainValue<T>) {
      if (watch) show_value(*watch, value);
    } else if (watch) {
      watch->refuse("returns something other than tensors, numbers and containers of those");
    }
  }

  Watch* watch;
  Visit visit;
};

template <class Result, class Visit>
void visit_result(const Result& result, Watch* watch, Visit visit) {
  ResultVisitor<Visit> visitor{watch, visit};
  take_apart(visitor, result);
}

}  // namespace retape::detail
