#include "call_stack.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <execinfo.h>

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

constexpr int most_frames = 64;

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

/// Several, where calls were inlined. None without debug information.
std::vector<Frame> source_frames([[maybe_unused]] uintptr_t address) {
  std::vector<Frame> frames;
#ifdef RETAPE_HAS_LIBBACKTRACE
  constexpr auto ignore_error = [](void*, const char*, int) {};
  static backtrace_state* const state = backtrace_create_state(nullptr, 1, ignore_error, nullptr);
  const auto add = [](void* list, uintptr_t, const char* file, int line, const char* function) {
    if (file) {
      static_cast<std::vector<Frame>*>(list)->push_back(
          {demangled(function), fmt::format("{}:{}", file, line)});
    }
    return 0;
  };
  if (state) backtrace_pcinfo(state, address, add, ignore_error, &frames);
#endif
  return frames;
}

Dl_info module_of(const void* address) {
  Dl_info info{};
  dladdr(address, &info);
  return info;
}

}  // namespace

CallStack::CallStack() {
  void* addresses[most_frames];
  addresses_.assign(addresses, addresses + backtrace(addresses, most_frames));
}

std::string CallStack::text() const {
  const void* library = module_of(reinterpret_cast<const void*>(&module_of)).dli_fbase;
  std::string text;
  for (const void* after_call : addresses_) {
    const Dl_info module = module_of(after_call);
    if (module.dli_fbase == library) continue;
    const uintptr_t address = reinterpret_cast<uintptr_t>(after_call) - 1;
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
