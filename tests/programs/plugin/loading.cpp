// A plugin stays loaded for good, so these cases have a process of their own, and an order.

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "host/process.h"
#include "retape/kernels/optimizer.h"
#include "retape/kernels/pointwise.h"
#include "retape/retape.h"
#include "support/check.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;

constexpr std::string_view plugins = PLUGINS_FOLDER;

/// Tries the external device with a search path, in which {0} is the folder of the test plugins.
Tensor load_from(const char* path) {
  setenv("RETAPE_BACKEND_PATH", fmt::format(fmt::runtime(path), plugins).c_str(), 1);
  return empty({1}, {.device = "external"});
}

TEST_CASE("a plugin that is missing or unfit is refused with the reason") {
  CHECK_ERROR(DeviceError, fmt::format("is not in {}/nowhere", plugins).c_str(),
              load_from("{0}/nowhere"));
  CHECK_ERROR(DeviceError, "another version of retape", load_from("{0}/outdated"));
  CHECK_ERROR(DeviceError, "another version of retape", load_from("{0}/outdated:{0}/current"));
  CHECK_ERROR(DeviceError, "cannot be loaded", load_from("{0}/damaged"));
  CHECK_ERROR(DeviceError, "is not a retape plugin", load_from("{0}/foreign"));
}

TEST_CASE("the CPU plugin refuses to bind to another oneDNN") {
  const auto refuses = [] {
    dlopen(PLUGINS_FOLDER "/libother_onednn.so", RTLD_NOW | RTLD_GLOBAL);
    const std::string message = message_of<DeviceError>([] { ones({2}).exp(); });
    return message.find("oneDNN 99.1 is already in the process") != std::string::npos;
  };
  CHECK(failure_in_child(refuses) == "");
}

TEST_CASE("a CPU plugin that is cut short is refused, and its replacement loads") {
  namespace fs = std::filesystem;
  const fs::path copy = PLUGINS_FOLDER "/copied/libretape_cpu.so";
  const auto install = [&](const fs::path& source) {
    fs::create_directories(copy.parent_path());
    fs::remove(copy);
    fs::copy_file(source, copy);
  };
  setenv("RETAPE_BACKEND_PATH", copy.parent_path().c_str(), 1);

  install(CPU_PLUGIN);
  for (uintmax_t size = fs::file_size(copy) / 2; size > 0; size /= 2) {
    fs::resize_file(copy, size);
    CHECK_ERROR(DeviceError, "the cpu plugin cannot be loaded", ones({2}).exp());
  }
  install(PLUGINS_FOLDER "/outdated/libretape_external.so");
  CHECK_ERROR(DeviceError, "another version of retape", ones({2}).exp());
  install(CPU_PLUGIN);
  CHECK(values(zeros({2}).exp()) == Values{1, 1});
}

TEST_CASE("a plugin is never taken from the working directory") {
  REQUIRE(chdir(PLUGINS_FOLDER "/current") == 0);
  for (const char* path : {"", ".", "::", "../current"}) {
    CHECK_ERROR(DeviceError, "external is not available", load_from(path));
  }
}

TEST_CASE("a plugin loads from the first folder that has it") {
  CHECK(load_from("{0}/nowhere::{0}/current:{0}/outdated").device() == Device("external:0"));
  const Tensor x = tensor({1.0, 2.0}).to("external:1");
  CHECK(to_string(x) == "tensor([1., 2.], device='external:1')");
  CHECK_ERROR(DeviceError, "no device external:2", x.to("external:2"));
}

TEST_CASE("nothing moves between devices unasked") {
  const Tensor x = tensor({1.0, 2.0}).to("external");
  CHECK_ERROR(DeviceError, "there is no kernel for float32 on external:0", x.exp());
  CHECK_ERROR(DeviceError, "external:0 and cpu", x + ones({2}));
}

TEST_CASE("the memory of each card is counted, and asking about it loads no plugin") {
  constexpr const char* stand_in = PLUGINS_FOLDER "/cuda/libretape_cuda.so";
  setenv("RETAPE_BACKEND_PATH", PLUGINS_FOLDER "/cuda", 1);
  cuda::empty_cache();
  CHECK(cuda::memory_allocated() == 0);
  CHECK(cuda::max_memory_allocated() == 0);
  CHECK(dlopen(stand_in, RTLD_NOW | RTLD_NOLOAD) == nullptr);

  const Tensor part = empty(100, {.device = "cuda:1"})[0];
  empty(50, {.dtype = float64, .device = "cuda:1"});
  CHECK(dlopen(stand_in, RTLD_NOW | RTLD_NOLOAD) != nullptr);
  CHECK(part.type() == "retape.cuda.FloatTensor");
  CHECK(cuda::memory_allocated(1) == 400);
  CHECK(cuda::max_memory_allocated(1) == 800);
  CHECK(cuda::max_memory_allocated(0) == 0);
  CHECK_NOTHROW(cuda::synchronize(1));
  CHECK_ERROR(DeviceError, "no device cuda:2", cuda::synchronize(2));
}

TEST_CASE("Adam follows its parameters from device to device") {
  // The plugin's memory is the host's, so the CPU's kernels work on it.
  const Tensor host = ones({1});
  kernels::copy.set(DeviceType::external, kernels::copy.on(host));
  kernels::optimizer_step.set(DeviceType::external, kernels::optimizer_step.on(host));

  nn::Sequential travelling(nn::Linear(2, 2), nn::Linear(2, 1));
  nn::Sequential staying(nn::Linear(2, 2), nn::Linear(2, 1));
  staying.copy_from(travelling);
  optim::Adam travelling_adam(travelling.parameters());
  optim::Adam staying_adam(staying.parameters());
  const std::vector<Tensor>& moved = travelling_adam.parameters();
  const std::vector<Tensor>& unmoved = staying_adam.parameters();

  for (const Device device : {"cpu", "external", "external:1", "external:1", "cpu"}) {
    travelling[0].to(device);
    CHECK(moved[0].device() == device);
    for (size_t i = 0; i < moved.size(); ++i) {
      unmoved[i].set_grad(randn_like(unmoved[i]));
      moved[i].set_grad(unmoved[i].grad().to(moved[i].device()));
    }
    for (optim::Adam* adam : {&travelling_adam, &staying_adam}) {
      adam->set_lr(adam->lr() * 2);
      adam->step();
    }
  }
  for (size_t i = 0; i < moved.size(); ++i) CHECK(values(moved[i]) == values(unmoved[i]));
}

}  // namespace
}  // namespace retape
