#include "call_stack.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <fnmatch.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string_view>

#include "retape/core/format.h"

#ifdef RETAPE_HAS_LIBBACKTRACE
#include <backtrace.h>
#endif

namespace retape::detail {
namespace {

constexpr int max_frames = 64;

struct Frame {
  std::string function;
  std::string place;
};

std::string demangled(const char* symbol) {
  if (!symbol) return "?";
  const std::unique_ptr<char, decltype(&std::free)> name(
      abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : symbol;
}

#ifdef RETAPE_HAS_LIBBACKTRACE
void ignore_error(void*, const char*, int) {}

backtrace_state* symbols() {
  static backtrace_state* const state = backtrace_create_state(nullptr, 1, ignore_error, nullptr);
  return state;
}
#endif

/// The source locations of an address. There are several where calls were inlined, and none without
/// debug information.
std::vector<Frame> source_frames([[maybe_unused]] uintptr_t address) {
  std::vector<Frame> frames;
#ifdef RETAPE_HAS_LIBBACKTRACE
  const auto add = [](void* list, uintptr_t, const char* file, int line, const char* function) {
    if (file) {
      static_cast<std::vector<Frame>*>(list)->push_back(
          {demangled(function), fmt::format("{}:{}", file, line)});
    }
    return 0;
  };
  if (symbols()) backtrace_pcinfo(symbols(), address, add, ignore_error, &frames);
#endif
  return frames;
}

Dl_info module_of(const void* address) {
  Dl_info info{};
  dladdr(address, &info);
  return info;
}

/// A static retape shares its module with the program, so only a function's name tells them apart.
bool is_in_retape([[maybe_unused]] const void* address) {
#ifndef RETAPE_STATIC
  return module_of(address).dli_fbase ==
         module_of(reinterpret_cast<const void*>(&module_of)).dli_fbase;
#elif defined(RETAPE_HAS_LIBBACKTRACE)
  bool found = false;
  const auto check = [](void* found, uintptr_t, const char* symbol, uintptr_t, uintptr_t) {
    // A function in the namespace, a method, a lambda in either, or a thunk.
    *static_cast<bool*>(found) =
        symbol && fnmatch("_Z?(Z|Thn+([0-9])_)N*([KRO])6retape*", symbol, FNM_EXTMATCH) == 0;
  };
  if (symbols()) {
    backtrace_syminfo(symbols(), reinterpret_cast<uintptr_t>(address), check, ignore_error, &found);
  }
  return found;
#else
  return false;
#endif
}

}  // namespace

CallStack::CallStack() {
  void* addresses[max_frames];
  void** const end = addresses + backtrace(addresses, max_frames);
  // A sanitizer wraps backtrace, and so adds a frame of its own before this one.
  void** const caller = std::find(addresses, end, __builtin_return_address(0));
  addresses_.assign(caller == end ? addresses : caller, end);
}

std::string CallStack::text() const {
  std::string text;
  for (const void* after_call : addresses_) {
    const char* call = static_cast<const char*>(after_call) - 1;
    if (is_in_retape(call)) continue;
    const Dl_info module = module_of(call);
    const auto address = reinterpret_cast<uintptr_t>(call);
    std::vector<Frame> frames = source_frames(address);
    if (frames.empty()) {
      frames.push_back({demangled(module.dli_sname),
                        fmt::format("{}+{:#x}", module.dli_fname ? module.dli_fname : "?",
                                    address - reinterpret_cast<uintptr_t>(module.dli_fbase))});
    }
    for (const auto& [function, place] : frames) {
      if (place.find("include/retape/") != std::string::npos) continue;
      text += fmt::format("\n  {} in {}", place, function);
      if (function == "main") return text;
    }
  }
  return text;
}

}  // namespace retape::detail
