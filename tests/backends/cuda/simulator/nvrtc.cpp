// A program is compiled twice: by NVRTC, to show that a card could run it, and by the host's
// compiler, whose output is handed back as the cubin.

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <map>
#include <span>
#include <vector>

#include "machine.h"

#pragma GCC visibility push(default)
#include <nvrtc.h>
#pragma GCC visibility pop

#define REAL_NVRTC(name) SIMULATOR_REAL(NVRTC_LIBRARY, name)

namespace simulator {
namespace {

constexpr const char* host_options[] = {
    "-std=c++20", "-Og", "-w", "-pipe", "-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off",
    "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-fno-asynchronous-unwind-tables",
    "-fno-stack-protector", "-fcf-protection=none", "-fno-zero-initialized-in-bss",
    // Every access to memory calls the simulator.
    "-fsanitize=kernel-address,alignment,bounds",
    "--param=asan-instrumentation-with-call-threshold=0", "--param=asan-stack=0",
    "--param=asan-globals=0", "-fPIC", "-fvisibility=hidden", "-shared", "-nostdinc", "-nostdlib",
    "-fno-use-linker-plugin", "-Wl,-z,noseparate-code,-z,norelro,--build-id=none", "-include",
    PRELUDE};

struct Program {
  std::string source;
  std::map<std::string, std::string> headers;
  std::string log;
  std::string cubin;
};

std::mutex programs_mutex;

std::map<nvrtcProgram, Program>& programs() {
  static auto* const all = new std::map<nvrtcProgram, Program>;
  return *all;
}

Program& find_program(nvrtcProgram handle) {
  const std::lock_guard lock(programs_mutex);
  const auto found = programs().find(handle);
  if (found == programs().end()) die("%p is not a live NVRTC program", static_cast<void*>(handle));
  return found->second;
}

pid_t start_host_compiler(const Program& program, std::span<const char* const> nvrtc_options,
                          const ScratchFolder& folder) {
  for (const auto& [name, text] : program.headers) folder.write("include/" + name, text);
  const std::string source = folder.write("kernel.cpp", program.source);
  const std::string include = folder.path("include");
  const std::string output = folder.path("kernel.so");

  std::vector<const char*> command{HOST_COMPILER};
  command.insert(command.end(), std::begin(host_options), std::end(host_options));
  for (const char* option : nvrtc_options) {
    if (std::string_view(option).starts_with("-D")) command.push_back(option);
  }
  command.insert(command.end(),
                 {"-I", include.c_str(), source.c_str(), "-lgcc", "-o", output.c_str(), nullptr});

  std::vector<const char*> environment;
  for (char** entry = environ; *entry; ++entry) {
    if (!std::string_view(*entry).starts_with("LD_PRELOAD=")) environment.push_back(*entry);
  }
  environment.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const std::string log = folder.path("log");
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  pid_t child = 0;
  const int error =
      posix_spawn(&child, HOST_COMPILER, &actions, nullptr, const_cast<char**>(command.data()),
                  const_cast<char**>(environment.data()));
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) die("cannot run %s: %s", HOST_COMPILER, std::strerror(error));
  return child;
}

bool succeeds(pid_t child) {
  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

std::string real_log(nvrtcProgram handle) {
  size_t bytes = 0;
  REAL_NVRTC(nvrtcGetProgramLogSize)(handle, &bytes);
  std::vector<char> text(bytes + 1);
  REAL_NVRTC(nvrtcGetProgramLog)(handle, text.data());
  return text.data();
}

}  // namespace
}  // namespace simulator

using namespace simulator;

nvrtcResult nvrtcCreateProgram(nvrtcProgram* handle, const char* source, const char* name,
                               int header_count, const char* const* texts,
                               const char* const* names) {
  const nvrtcResult result =
      REAL_NVRTC(nvrtcCreateProgram)(handle, source, name, header_count, texts, names);
  if (result != NVRTC_SUCCESS) return result;
  const std::lock_guard lock(programs_mutex);
  Program& program = programs()[*handle];
  program.source = source;
  for (int i = 0; i < header_count; ++i) program.headers[names[i]] = texts[i];
  return result;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram handle, int option_count, const char* const* options) {
  Program& program = find_program(handle);
  const ScratchFolder folder;
  const pid_t host_compiler =
      start_host_compiler(program, {options, static_cast<size_t>(option_count)}, folder);
  const nvrtcResult result = REAL_NVRTC(nvrtcCompileProgram)(handle, option_count, options);
  const bool host_succeeded = succeeds(host_compiler);

  program.log = real_log(handle);
  if (result != NVRTC_SUCCESS) return result;
  if (program.log.find("warning") != std::string::npos) return NVRTC_ERROR_COMPILATION;
  if (!host_succeeded) {
    program.log = "for the simulator's host: " + folder.read("log");
    return NVRTC_ERROR_COMPILATION;
  }
  size_t real_bytes = 0;  // a virtual architecture gives no cubin
  REAL_NVRTC(nvrtcGetCUBINSize)(handle, &real_bytes);
  if (real_bytes > 0) program.cubin = folder.read("kernel.so");
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram handle, size_t* bytes) {
  *bytes = find_program(handle).log.size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram handle, char* text) {
  const std::string& log = find_program(handle).log;
  std::memcpy(text, log.c_str(), log.size() + 1);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram handle, size_t* bytes) {
  *bytes = find_program(handle).cubin.size();
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram handle, char* code) {
  const std::string& cubin = find_program(handle).cubin;
  cubin.copy(code, cubin.size());
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* handle) {
  if (handle) {
    const std::lock_guard lock(programs_mutex);
    programs().erase(*handle);
  }
  return REAL_NVRTC(nvrtcDestroyProgram)(handle);
}
