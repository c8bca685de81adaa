// retape leaves the process as it found it. Each case makes the first call, in a child of its own.

#include <omp.h>
#include <sched.h>
#include <sys/mman.h>

#include <cfenv>
#include <clocale>
#include <csignal>
#include <filesystem>
#include <locale>

#include "model.h"
#include "process.h"
#include "support/check.h"

namespace retape::testing {
namespace {

std::string path_of(int file) { return fmt::format("/proc/self/fd/{}", file); }

std::string signal_settings() {
  std::string text;
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action = {};
    sigaction(signal, nullptr, &action);
    text += fmt::format("{} {} {}; ", reinterpret_cast<void*>(action.sa_handler), action.sa_flags,
                        sigismember(&blocked, signal));
  }
  return text;
}

std::string openmp_settings() {
  omp_sched_t schedule = omp_sched_auto;
  int chunk = 0;
  omp_get_schedule(&schedule, &chunk);
  cpu_set_t affinity;
  sched_getaffinity(0, sizeof affinity, &affinity);
  return fmt::format("{} {} {} {} {} {}", omp_get_max_threads(), omp_get_dynamic(),
                     omp_get_max_active_levels(), static_cast<int>(schedule), chunk,
                     CPU_COUNT(&affinity));
}

/// The arithmetic shows what the vector unit does, which fegetround does not ask.
std::string floating_point_settings() {
  const volatile float smallest_normal = std::numeric_limits<float>::min();
  const volatile float subnormal = smallest_normal / 2;
  const volatile float one = 1;
  return fmt::format("{} {} {} {} {}", std::fegetround(), fegetexcept(), subnormal * 4, one / 3,
                     -one / 3);
}

std::string settings() {
  std::string text = fmt::format(
      "{}\n{}\n{}\n{} {}\n{} {} {}\n", signal_settings(), openmp_settings(),
      floating_point_settings(), std::setlocale(LC_ALL, nullptr), std::locale().name(),
      std::filesystem::current_path().string(), reinterpret_cast<void*>(std::get_terminate()),
      reinterpret_cast<void*>(std::get_new_handler()));
  for (char** variable = environ; *variable; ++variable) text += *variable;
  return text;
}

/// Loads every library that retape opens, and meets errors too.
bool uses_every_library() {
  set_num_threads(3);
  const StateDict state = seeded_net().state_dict();
  for (const FileFormat format : {FileFormat::safetensors, FileFormat::npz, FileFormat::pytorch}) {
    const StateDict back = load_from_bytes(save_to_bytes(state, {.format = format}));
    if (!equal(back["head.weight"], state["head.weight"])) return false;
  }
  message_of<ShapeError>([] { ones({2}) + ones({3}); });
  message_of<IoError>([] { load_from_bytes("PK\3\4 is not an archive"); });
  message_of<DeviceError>([] { ones({1}, {.device = "external"}); });
  message_of<OutOfMemory>([] { empty({int64_t{1} << 60}); });
  cpu::empty_cache();
  return learns() && gradcheck([](const Tensor& x) { return x.erf(); },
                               ones({2}, {.dtype = float64, .requires_grad = true}));
}

bool keeps_settings() {
  const std::string before = settings();
  const bool worked = uses_every_library();
  const std::string after = settings();
  expect(after == before, fmt::format("\n{}\nis\n{}", after, before).c_str());
  return worked;
}

TEST_CASE("the default settings are kept") { CHECK(failure_in_child(keeps_settings) == ""); }

TEST_CASE("the host's own settings are kept") {
  const auto with_other_settings = [] {
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGFPE, [](int /*signal*/) { std::_Exit(2); });
    omp_set_num_threads(5);
    omp_set_dynamic(1);
    omp_set_max_active_levels(3);
    omp_set_schedule(omp_sched_guided, 7);
    expect(std::setlocale(LC_ALL, "C.UTF-8") != nullptr, "the locale C.UTF-8 can be set");
    std::fesetround(FE_TOWARDZERO);
    return keeps_settings();
  };
  CHECK(failure_in_child(with_other_settings) == "");
}

TEST_CASE("nothing is printed") {
  const int output = memfd_create("output", 0);
  const auto works_with_captured_output = [&] {
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    return uses_every_library() && std::fflush(nullptr) == 0;
  };
  std::fflush(nullptr);
  CHECK(failure_in_child(works_with_captured_output) == "");
  CHECK(contents(path_of(output)) == "");
  close(output);
}

struct DecimalComma : std::numpunct<char> {
  char do_decimal_point() const override { return ','; }
  char do_thousands_sep() const override { return '.'; }
  std::string do_grouping() const override { return "\3"; }
};

TEST_CASE("numbers are written and read alike in any locale") {
  const auto ignores_locale = [] {
    std::locale::global(std::locale(std::locale(), new DecimalComma));
    const Tensor x = full({1000}, 1234.5);
    const std::string csv = path_of(memfd_create("csv", 0));
    std::ofstream(csv) << "a,b\n1234.5,1234.5\n";
    const std::string npy = save_to_bytes({{"", x}}, {.format = FileFormat::npy});
    return to_string(x[0]) == "tensor(1234.5000)" && equal(load_from_bytes(npy)[""], x) &&
           equal(load_csv(csv).values, full({1, 2}, 1234.5));
  };
  CHECK(failure_in_child(ignores_locale) == "");
}

}  // namespace
}  // namespace retape::testing
