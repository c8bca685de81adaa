#pragma once

#include <type_traits>
#include <utility>

#include "retape/core/api.h"
#include "retape/core/callback.h"
#include "retape/nn/module.h"

namespace retape::detail {

/// Watches one call of a module for layers and parameters that it uses without listing them. That
/// finds those on the heap, which the module's own bytes do not show.
class RETAPE_API FirstCall {
 public:
  /// With `layers_only`, bare parameters are the caller's business.
  explicit FirstCall(const nn::Module& module, bool layers_only = false);

  /// Whether this is the module's first call, or its first recorded one.
  static bool is_due(const nn::Module& module);

  /// Tells the calls that this thread is watching that a layer runs, or reads its mode.
  static void note_use(const nn::Module& layer, bool reads_mode);

  /// Tells them that a module is only a passing copy of a layer, which nothing has to list.
  static void note_stand_in(const nn::Module& copy);

  /// What the caller passes in is not the module's to list.
  template <class T>
  void exempt([[maybe_unused]] const T& argument) {
    if constexpr (std::is_same_v<T, Tensor> || std::is_base_of_v<nn::Module, T>) {
      exempt_one(argument);
    } else if constexpr (requires {
                           argument.has_value();
                           *argument;
                         }) {
      if (argument.has_value()) exempt(*argument);
    } else if constexpr (requires {
                           typename T::value_type;
                           argument.size();
                         } && Iterable<const T>) {
      if constexpr (!Number<typename T::value_type>) {
        for (const auto& item : argument) exempt(item);
      }
    } else if constexpr (!Number<T> && !std::is_enum_v<T> && !std::is_same_v<T, Scalar>) {
      exempt_unknown();
    }
  }

  /// Throws ValueError if the call used something that is neither listed nor skipped.
  void finish();

 private:
  class Watch;

  Watch& watch() const;
  void exempt_one(const Tensor& argument);
  void exempt_one(const nn::Module& argument);
  void exempt_unknown();

  Ref<Shared> watch_;
};

}  // namespace retape::detail
