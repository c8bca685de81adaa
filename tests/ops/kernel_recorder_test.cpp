#include "retape/core/kernel_recorder.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>
#include <string>
#include <thread>

#include "ops/samples/samples.h"
#include "ops/training_step.h"
#include "retape/core/kernel_table.h"
#include "support/check.h"

namespace retape::testing {
namespace {

using detail::Storage;
using kernels::Access;

/// Keeps a copy of every storage's bytes, and notes any change that no kernel has declared.
class Auditor : public kernels::Recorder {
 public:
  explicit Auditor(const std::vector<Tensor>& given) {
    for (const Tensor& tensor : given) {
      if (tensor.defined()) remember(*tensor.impl().storage);
    }
  }

  void kernel(const kernels::KernelCall& call, FunctionRef<void()> run) override {
    const std::string name(call.name);
    compare("before " + name);
    for (const auto& [storage, access] : call.uses) {
      // An update may be of a few cells of fresh memory.
      if (!copies_.contains(storage) && access == Access::read && storage->bytes() > 0) {
        faults += name + " reads what nothing wrote; ";
      }
      remember(*storage);
    }
    run();
    for (const auto& [storage, access] : call.uses) {
      if (access != Access::read) remember(*storage);
      if (access != Access::read) written.insert(storage);
    }
    compare("in " + name);
    names.insert(name);
    host_reads += static_cast<int>(call.returns_value);
  }

  void host_read(Storage& /*storage*/) override { ++host_reads; }
  void host_write(Storage& storage) override { remember(storage); }

  void compare(const std::string& when) {
    std::erase_if(copies_, [](const auto& entry) { return entry.first->use_count() == 1; });
    for (auto& [storage, copy] : copies_) {
      if (bytes_of(*storage) != copy.bytes) faults += "an undeclared write " + when + "; ";
      copy.bytes = bytes_of(*storage);
    }
  }

  std::string faults;
  std::multiset<std::string> names;
  std::set<const Storage*> written;
  int host_reads = 0;

 private:
  struct Copy {
    detail::Ref<Storage> kept;
    std::string bytes;
  };

  static std::string_view bytes_of(const Storage& storage) {
    return {reinterpret_cast<const char*>(storage.data()), storage.bytes()};
  }
  void remember(Storage& storage) {
    copies_[&storage] = {detail::Ref<Storage>::share(&storage), std::string(bytes_of(storage))};
  }

  std::map<Storage*, Copy> copies_;
};

struct CountingRecorder : kernels::Recorder {
  void kernel(const kernels::KernelCall& call, FunctionRef<void()> run) override {
    names.insert(std::string(call.name));
    host_reads += static_cast<int>(call.returns_value);
    run();
  }
  void host_read(Storage& /*storage*/) override { ++host_reads; }

  std::multiset<std::string> names;
  int host_reads = 0;
};

template <class Work>
CountingRecorder counted(const Work& work) {
  CountingRecorder recorder;
  const kernels::RecorderScope scope(recorder);
  work();
  return recorder;
}

}  // namespace

TEST_CASE("a recorder sees every write of a training step, which reads nothing on the host") {
  const OnHost on_host;
  TrainingStep step;
  Auditor auditor(step.given());
  const kernels::RecorderScope scope(auditor);
  step.run();
  const int first_reads = auditor.host_reads;
  step.run();
  auditor.compare("at the end");
  CHECK(auditor.faults == "");
  CHECK(auditor.host_reads == first_reads);
  for (const auto& [name, tensor] : step.net.state_dict()) {
    CHECK_MESSAGE(auditor.written.contains(tensor.impl().storage.get()), name);
  }
  for (const char* name : {"random_mask", "normal", "convolution_backward", "optimizer_step"}) {
    CHECK_MESSAGE(auditor.names.contains(name), name);
  }
}

TEST_CASE("the audit notices a write that goes past the kernel tables") {
  const OnHost on_host;
  const Tensor x = zeros(3);
  Auditor auditor({x});
  const kernels::RecorderScope scope(auditor);
  x.data_ptr<float>()[1] = 1;
  x.sum();
  CHECK(auditor.faults == "an undeclared write before reduce; ");
}

TEST_CASE("every kernel writes only what its signature says" *
          doctest::skip(std::getenv("RETAPE_TEST_DEVICE") != nullptr)) {
  std::set<std::string> reached;
  for (const auto& [op, sample] : all_samples()) {
    std::vector<Tensor> inputs;
    for (const Tensor& x : sample.inputs) {
      inputs.push_back(x.detach().clone().requires_grad_(is_inexact(x.dtype())));
    }
    Auditor auditor(inputs);
    const kernels::RecorderScope scope(auditor);
    for (const Tensor& result : sample(inputs)) {
      if (result.requires_grad()) result.backward(ones_like(result), {.retain_graph = true});
    }
    auditor.compare("at the end");
    CHECK_MESSAGE(auditor.faults == "", op);
    reached.insert(auditor.names.begin(), auditor.names.end());
  }
  // The training step above reaches the first, and a recording never uses the second.
  reached.insert({"optimizer_step", "indices_fit"});
  for (const kernels::TableBase* table : kernels::filled_tables()) {
    CHECK_MESSAGE(reached.contains(std::string(table->name())), table->name());
  }
}

TEST_CASE("a recorder notices each way of reading elements on the host") {
  const Tensor x = tensor({1.0, 0.0, 2.0});
  CHECK(counted([&] { (x * 2 + 1).pow(2).sum(); }).host_reads == 0);
  CHECK(counted([&] { x.sum().item<double>(); }).host_reads == 1);
  CHECK(counted([&] { x.to_vector<double>(); }).host_reads == 1);
  CHECK(counted([&] { to_string(x); }).host_reads == 1);
  CHECK(counted([&] { x.nonzero(); }).host_reads == 1);
  CHECK(counted([&] { x.equal(x); }).host_reads == 1);
  CHECK(counted([&] { static_cast<void>(save_to_bytes({{"x", x}})); }).host_reads == 1);
}

TEST_CASE("a recording keeps the steps that these elements happen not to need") {
  const Tensor x = ones(4, {.requires_grad = true});
  const Tensor index = tensor({0, 3});
  CHECK(counted([&] { x.gather(0, index); }).names.contains("add_offsets"));

  const auto maps_in_clipping = [&](double max_norm) {
    x.set_grad(ones(4));
    return counted([&] { nn::clip_grad_norm_({x}, max_norm); }).names.count("map");
  };
  CHECK(maps_in_clipping(1e6) == maps_in_clipping(1e-6));
}

TEST_CASE("a recorder sees transfers, and only its own thread") {
  const Tensor x = ones(4);
  CHECK(counted([&] { x.cpu(); }).names.count("transfer") == (x.device().is_cpu() ? 0 : 1));
  CHECK(counted([&] { std::jthread([&] { x.neg(); }); }).names.empty());
}

}  // namespace retape::testing
