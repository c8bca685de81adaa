// Compiles the kernels that are bound by memory for sm_90, and checks what NVRTC makes of them.
// The run prints a table.

#include <doctest/doctest.h>
#include <fmt/core.h>
#include <nvrtc.h>

#include <iterator>
#include <regex>
#include <string>

namespace {

struct Expected {
  const char* header;
  const char* kernel;
  int most_registers;
  int vector_loads;  ///< these two are the fewest 16-byte instructions
  int vector_stores;
  bool shuffles;
  bool may_divide = false;  ///< once for a block or a row, and never for each element
};

constexpr Expected kernels[] = {
    {"map.h", "PacketMap<add, 0, f32, 0x111 * f32>", 32, 2, 1, false},
    {"map.h", "PacketMap<add, 0, bf16, 0x111 * bf16>", 32, 2, 1, false},
    {"reduce.h", "Reduce<row_packets, add, f32, f32>", 64, 6, 0, true},
    {"reduce.h", "Reduce<column_packets, add, f32, f32>", 80, 6, 0, true},
    {"reduce.h", "Mean<row_packets, f32>", 64, 6, 0, true},
    {"reduce.h", "SumPowers<row_packets, f32, 2>", 64, 6, 0, true},
    {"softmax.h", "Softmax<f32, 0>", 64, 8, 5, true},
    {"softmax.h", "Softmax<bf16, 0>", 80, 8, 5, true},
    {"softmax.h", "SoftmaxBackward<f32, 0>", 96, 16, 5, true},
    {"norm.h", "Normalize<f32, 0, 0>", 64, 20, 5, true},
    {"norm.h", "Normalize<bf16, 0, 0>", 80, 30, 5, true},
    {"norm.h", "Normalize<bf16, 1, 0>", 128, 36, 5, true},
    {"cross_entropy.h", "CrossEntropy<f32, 0>", 80, 8, 0, true, true},
    {"channels.h", "OverChannels<f32, 0, batch_forward>", 64, 8, 4, true},
    {"channels.h", "OverChannels<bf16, 1, batch_backward>", 128, 8, 2, true},
    {"scan.h", "Scan<f32, 0, 1>", 64, 4, 4, true},
    {"sort.h", "RadixSort<f32>", 64, 0, 0, true, true},
};

template <class GetSize, class Get>
std::string fetch(nvrtcProgram program, GetSize get_size, Get get) {
  size_t size = 0;
  get_size(program, &size);
  std::string text(size, '\0');
  get(program, text.data());
  return text;
}

int count(const std::string& text, const char* pattern) {
  const std::regex expression(pattern);
  return static_cast<int>(
      std::distance(std::sregex_iterator(text.begin(), text.end(), expression), {}));
}

}  // namespace

TEST_CASE("kernels move vectors, keep to their registers and do not divide") {
  for (const Expected& expected : kernels) {
    INFO(std::string(expected.kernel));
    const std::string source = fmt::format(R"(
        #include "{}"
        #include "retape/pointwise/all.h"
        using namespace retape::gpu;
        constexpr int bf16 = 7, f32 = 8;
        constexpr int add = retape::pointwise::All::index_of<retape::pointwise::Add>();
        using Chosen = {};
        RETAPE_ENTRY(kernel, Chosen))",
                                           expected.header, expected.kernel);
    nvrtcProgram program = nullptr;
    REQUIRE(nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr) == 0);
    const char* options[] = {"-arch=sm_90",
                             "-std=c++20",
                             "-default-device",
                             "-minimal",
                             "--ptxas-options=-v",
                             "-I" SOURCE_DIR "/backends/cuda/kernels",
                             "-I" SOURCE_DIR "/ops/contract"};
    const nvrtcResult status = nvrtcCompileProgram(program, std::size(options), options);
    const std::string log = fetch(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog);
    REQUIRE_MESSAGE(status == NVRTC_SUCCESS, log);
    const std::string ptx = fetch(program, nvrtcGetPTXSize, nvrtcGetPTX);
    nvrtcDestroyProgram(&program);

    std::smatch used;
    REQUIRE(std::regex_search(log, used, std::regex("Used (\\d+) registers")));
    const int registers = std::stoi(used[1]);
    const int loads = count(ptx, "ld\\.global\\.v4");
    const int stores = count(ptx, "st\\.global\\.v4");
    fmt::print("{:<40} {:>3} registers {:>2} vector loads {:>2} vector stores\n", expected.kernel,
               registers, loads, stores);
    CHECK(registers <= expected.most_registers);
    CHECK(count(log, " 0 bytes stack frame") == count(log, "stack frame"));
    CHECK(loads >= expected.vector_loads);
    CHECK(stores >= expected.vector_stores);
    CHECK((count(ptx, "shfl\\.sync") > 0) == expected.shuffles);
    if (!expected.may_divide) CHECK(count(ptx, "(div|rem)\\.[su]") == 0);
  }
}
