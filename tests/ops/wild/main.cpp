// Calls every op in the registry with wrong and extreme arguments. Each call must return or throw
// rt::Error, and none may crash or hang.

#include <algorithm>
#include <cctype>

#include "ops/samples/samples.h"
#include "ops/wild/supervisor.h"
#include "retape/ops/registry.h"

namespace retape::wild {
namespace {

constexpr const char* usage =
    "usage: wild_calls [--seed N] [--rounds N] [--seconds N] [--only TEXT] [--faulty]\n";

bool calls_by_name(const Call& call, const std::string& op) {
  const std::string text = fmt::format(" {}", call.text);
  for (size_t at = 0; (at = text.find(op + "(", at + 1)) != std::string::npos;) {
    const bool is_whole_word = std::isalnum(text[at - 1]) == 0 && text[at - 1] != '_';
    // `any.real(1)` makes an argument, and does not call the op of that name.
    if (is_whole_word && !text.substr(0, at).ends_with("any.")) return true;
  }
  return false;
}

/// An op that is a struct must have been seen by the interceptor. A composite op is invisible to
/// interceptors, so the text of some call must name it instead.
int64_t report_missed_ops(const Calls& calls, const Summary& summary) {
  int64_t missed = 0;
  for (const RegisteredOp& op : registered_ops()) {
    const auto names_it = [&](const Call& call) { return calls_by_name(call, op.name); };
    if (op.info ? summary.reached.contains(op.name) : std::ranges::any_of(calls, names_it))
      continue;
    fmt::print("no call reaches {}; see tests/ops/samples/entry.h\n", op.name);
    ++missed;
  }
  return missed;
}

int run(const std::vector<std::string>& words) {
  Settings settings;
  Calls calls = testing::all_wild_calls();
  std::string only;
  for (size_t i = 0; i < words.size(); ++i) {
    const bool has_value = i + 1 < words.size();
    if (words[i] == "--seed" && has_value) {
      settings.seed = std::stoull(words[++i]);
    } else if (words[i] == "--rounds" && has_value) {
      settings.rounds = std::stoll(words[++i]);
    } else if (words[i] == "--seconds" && has_value) {
      settings.seconds = std::stoll(words[++i]);
    } else if (words[i] == "--only" && has_value) {
      only = words[++i];
    } else if (words[i] == "--faulty") {
      calls = faulty_calls();
      settings.seconds = 1;
    } else {
      fmt::print(stderr, "{}", usage);
      return 2;
    }
  }
  std::erase_if(calls, [&](const Call& call) { return call.text.find(only) == std::string::npos; });

  const Summary summary = run_all(calls, settings);
  const int64_t missed = only.empty() ? report_missed_ops(calls, summary) : 0;
  fmt::print("{} calls in {} rounds: {} returned; {} faults\n", calls.size(), summary.rounds,
             summary.returned, summary.faults + missed);
  return summary.returned > 0 && summary.faults + missed == 0 ? 0 : 1;
}

}  // namespace
}  // namespace retape::wild

int main(int argc, char** argv) { return retape::wild::run({argv + 1, argv + argc}); }
