#include "compiler.h"

#include <nvrtc.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "disk_cache.h"
#include "retape/core/error.h"

namespace retape::cuda_backend {
namespace {

struct Header {
  const char* name;
  const char* text;
};

constexpr Header headers[] = {
#include "embedded_headers.inc"
};

void check_nvrtc(nvrtcResult status) {
  RETAPE_CHECK(status == NVRTC_SUCCESS, DeviceError, "NVRTC: {}", nvrtcGetErrorString(status));
}

/// The card's own capability, or for a card newer than NVRTC the highest that it knows.
int target_for(int capability) {
  int count = 0;
  check_nvrtc(nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(count);
  check_nvrtc(nvrtcGetSupportedArchs(known.data()));
  const auto above = std::ranges::upper_bound(known, capability);
  RETAPE_CHECK(above != known.begin(), DeviceError,
               "this CUDA version needs a card of sm_{} or later, but this one is sm_{}",
               known.front(), capability);
  return *(above - 1);
}

template <class GetSize, class Get>
std::string fetch(nvrtcProgram program, GetSize get_size, Get get) {
  size_t size = 0;
  check_nvrtc(get_size(program, &size));
  std::string bytes(size, '\0');
  check_nvrtc(get(program, bytes.data()));
  return bytes;
}

std::string run_nvrtc(const std::string& source, int capability, const char* fmad) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const Header& header : headers) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  nvrtcProgram program = nullptr;
  check_nvrtc(nvrtcCreateProgram(&program, source.c_str(), "kernel.cu",
                                 static_cast<int>(names.size()), texts.data(), names.data()));
  const auto destroy = [](nvrtcProgram* done) { nvrtcDestroyProgram(done); };
  const std::unique_ptr<nvrtcProgram, decltype(destroy)> owner(&program);

  // The driver finishes compiling PTX for whatever card it has.
  const int target = target_for(capability);
  const bool exact = target == capability;
  const std::string architecture = fmt::format("-arch={}_{}", exact ? "sm" : "compute", target);
  // The shared headers carry an attribute and a pragma that are meant for the host's compiler.
  const char* options[] = {architecture.c_str(),      "-std=c++20", "-default-device", "-minimal",
                           "-diag-suppress=1097,161", fmad};
  const nvrtcResult status = nvrtcCompileProgram(program, std::size(options), options);
  RETAPE_CHECK(status == NVRTC_SUCCESS, DeviceError, "NVRTC cannot compile this kernel:\n{}\n{}",
               source, fetch(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog).c_str());
  return exact ? fetch(program, nvrtcGetCUBINSize, nvrtcGetCUBIN)
               : fetch(program, nvrtcGetPTXSize, nvrtcGetPTX);
}

/// A key for everything that compiled code depends on, other than its source and the card: NVRTC's
/// version and the embedded headers.
std::string toolchain() {
  int major = 0;
  int minor = 0;
  check_nvrtc(nvrtcVersion(&major, &minor));
  std::string texts;
  for (const Header& header : headers) texts += header.text;
  return fmt::format("NVRTC {}.{}, headers {}", major, minor, digest(texts));
}

}  // namespace

std::string compile(const std::string& source, int capability, Contraction contraction) {
  static const auto* const tools = new std::string(toolchain());
  const char* fmad = contraction == Contraction::on ? "-fmad=true" : "-fmad=false";
  const std::string key = fmt::format("{}, sm_{}, {}\n{}", *tools, capability, fmad, source);
  if (std::optional<std::string> cached = read_cached(key)) return *cached;
  std::string code = run_nvrtc(source, capability, fmad);
  write_cached(key, code);
  return code;
}

}  // namespace retape::cuda_backend
