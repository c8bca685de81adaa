#pragma once

#include <optional>
#include <string_view>
#include <type_traits>

#include "retape/compiler/detail/call.h"
#include "retape/compiler/detail/state.h"

namespace retape::detail {

/// A CompiledCall of a C++ function.
template <class Show, class Run>
class TypedCall final : public CompiledCall {
 public:
  using Result = std::invoke_result_t<const Run&>;

  TypedCall(const Show& show, const Run& run) : show_(show), run_(run) {}

  void show_arguments(Watch& watch) override {
    // A generic function has other programs, and another type of result, for other types.
    static constinit char these_types = 0;
    watch.address(&these_types);
    show_(watch);
  }

  void run() override { result.emplace(run_()); }

  void show_result(Watch& watch, std::vector<Tensor>& tensors) override {
    visit_result(*result, &watch, [&](Tensor& tensor) { tensors.push_back(tensor); });
    if (!std::is_copy_constructible_v<Result>) watch.refuse("returns what cannot be copied");
  }

  Ref<Shared> result_form() override {
    if constexpr (std::is_copy_constructible_v<Result>) {
      auto form = make_ref<Form>(*result);
      visit_result(form->value, nullptr, [](Tensor& tensor) { tensor = Tensor(); });
      return Ref<Shared>::adopt(form.leak());
    } else {
      return {};
    }
  }

  void set_result(const Shared* form, std::span<Tensor> tensors) override {
    if constexpr (std::is_copy_constructible_v<Result>) {
      // If the copy throws, the old result is still there.
      result.emplace(Result(static_cast<const Form*>(form)->value));
      Tensor* next = tensors.data();
      visit_result(*result, nullptr, [&](Tensor& tensor) { tensor = std::move(*next++); });
    }
  }

  std::optional<Result> result;

 private:
  struct Form final : Shared {
    explicit Form(Result shown) : value(std::move(shown)) {}
    Result value;
  };

  const Show& show_;
  const Run& run_;
};

inline uint64_t holds_address(std::string_view bytes, const void* object) {
  return bytes.find({reinterpret_cast<const char*>(&object), sizeof object});
}

template <class F, class... Args>
auto call_compiled(const ProgramCache& programs, F& function, Args&... arguments) {
  constexpr bool returns = !std::is_void_v<std::invoke_result_t<F&, Args&...>>;
  const auto show = [&](Watch& watch) {
    if constexpr (std::is_base_of_v<nn::Module, F>) {
      ArgumentVisitor{watch, -1}.part(function);
    } else if constexpr (!std::is_empty_v<F>) {
      watch.mark("what the function captures", -1);
      watch.bytes(static_cast<const void*>(&function), sizeof function);
      // A recording cannot tell an argument from a captured variable that it is.
      [[maybe_unused]] const std::string_view bytes(reinterpret_cast<const char*>(&function),
                                                    sizeof function);
      (watch.word(holds_address(bytes, reinterpret_cast<const void*>(&arguments))), ...);
    }
    [[maybe_unused]] ArgumentVisitor visitor{watch, 0};
    ((watch.mark("a container", visitor.argument), take_apart(visitor, arguments),
      ++visitor.argument),
     ...);
  };
  const auto run = [&] {
    if constexpr (returns) {
      return function(arguments...);
    } else {
      function(arguments...);
      return false;
    }
  };
  TypedCall call(show, run);
  programs.call(call);
  if constexpr (returns) return std::move(*call.result);
}

}  // namespace retape::detail
