// A whole backend for the device "external", and the guide to writing one.
//
// A backend is a shared library named libretape_external.so that does three things:
//
//   1. It exports retape_backend, which checks the version and returns a kernels::Backend.
//   2. That object allocates, frees and copies the device's memory.
//   3. It fills the tables in retape/kernels/, each of which says what its kernel must do. Ops have
//      checked the arguments and allocated the results. A table left empty throws when it is used,
//      so a backend can grow one kernel at a time; `copy` and `map` go a long way. Read a bool
//      as load_element does, since any byte but zero is true. A kernel calls no ops, and
//      retape/kernels/direct.h has the copies and views that it may need instead.
//
// This device is host memory behind addresses that fault if the host reads them, as a card's would.
// Its kernels translate the addresses and let the CPU's kernels do the work.

#include <retape/core/backend.h>
#include <retape/core/make.h>
#include <retape/kernels/attention.h>
#include <retape/kernels/averaging.h>
#include <retape/kernels/check.h>
#include <retape/kernels/ctc.h>
#include <retape/kernels/distances.h>
#include <retape/kernels/embedding.h>
#include <retape/kernels/fft.h>
#include <retape/kernels/grid_sample.h>
#include <retape/kernels/indexing.h>
#include <retape/kernels/linalg.h>
#include <retape/kernels/network.h>
#include <retape/kernels/normalization.h>
#include <retape/kernels/optimizer.h>
#include <retape/kernels/pointwise.h>
#include <retape/kernels/products.h>
#include <retape/kernels/random.h>
#include <retape/kernels/recurrence.h>
#include <retape/kernels/reduction.h>

#include <cstring>
#include <vector>

namespace {

using namespace retape;
using namespace retape::kernels;

/// Turns a host address into a device address, or back. No program has memory with this bit set.
std::byte* flipped(const void* address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<std::byte*>(reinterpret_cast<uintptr_t>(address) ^ (uintptr_t{1} << 55));
}

// ---- Each kind of kernel argument, as the CPU needs it

template <class Plain>
Plain& on_host(Plain& argument) {
  return argument;  // NOLINT(bugprone-return-const-ref-from-parameter): it is passed straight on
}

Tensor on_host(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  RETAPE_CHECK(!tensor.device().is_cpu(), DeviceError, "a kernel on external got a tensor on cpu");
  const detail::Storage& storage = *tensor.impl().storage;
  return detail::make_over(detail::Storage::borrow(flipped(storage.data()), storage.bytes(), {},
                                                   false, nullptr, nullptr),
                           tensor.dtype(), tensor.shape(), tensor.stride(),
                           tensor.storage_offset());
}

// A plain number stays on the host, also beside operands on a device.
Plan on_host(const Plan& plan) {
  Plan translated = plan;
  translated.device = {};
  for (Plan::Operand& operand : std::span(translated.operands, plan.count)) {
    if (!std::exchange(operand.on_host, true)) operand.data = flipped(operand.data);
  }
  return translated;
}

ReductionPlan on_host(const ReductionPlan& plan) {
  ReductionPlan translated = plan;
  translated.kept = on_host(plan.kept);
  translated.reduced = on_host(plan.reduced);
  return translated;
}

ConvolutionTensors on_host(const ConvolutionTensors& t) {
  return {on_host(t.input), on_host(t.weight), on_host(t.bias), on_host(t.output)};
}

NormTensors on_host(const NormTensors& t) {
  return {on_host(t.input), on_host(t.weight), on_host(t.bias), on_host(t.output)};
}

NormStatistics on_host(const NormStatistics& s) {
  return {on_host(s.inverse_std), on_host(s.mean), on_host(s.mean_rest),
          on_host(s.variance),    s.eps,           s.given};
}

AttentionTensors on_host(const AttentionTensors& t) {
  return {on_host(t.query), on_host(t.key), on_host(t.value), on_host(t.mask), on_host(t.output)};
}

AttentionSettings on_host(const AttentionSettings& s) {
  return {s.scale, s.is_causal, s.dropout_p, on_host(s.seed)};
}

Sequence on_host(const Sequence& s) {
  return {s.cell,       s.reverse,         on_host(s.gates), on_host(s.h),
          on_host(s.c), on_host(s.weight), on_host(s.bias)};
}

SequenceGrads on_host(const SequenceGrads& g) {
  return {on_host(g.gates), on_host(g.products), on_host(g.output), on_host(g.h),
          on_host(g.carried)};
}

ClassScores on_host(const ClassScores& scores) {
  return {on_host(scores.logits), on_host(scores.target), on_host(scores.weight),
          scores.ignore_index,    scores.target_share,    scores.share_per_class};
}

CtcInputs on_host(const CtcInputs& t) {
  return {on_host(t.log_probs),     on_host(t.labels),         on_host(t.starts),
          on_host(t.input_lengths), on_host(t.target_lengths), t.blank};
}

UpdateSettings on_host(const UpdateSettings& s) {
  return {on_host(s.lr), on_host(s.momentum), s.rule};
}

std::vector<UpdateShare> on_host(const UpdateShares& shares) {
  std::vector<UpdateShare> translated;
  for (const UpdateShare& s : shares) {
    translated.push_back({on_host(s.parameter),
                          on_host(s.grad),
                          {on_host(s.buffers[0]), on_host(s.buffers[1]), on_host(s.buffers[2])},
                          on_host(s.step),
                          s.is_first});
  }
  return translated;
}

// ---- Kernels

template <auto& table, class Result, class... Arguments>
void install(Result (* /*for_its_signature*/)(Arguments...)) {
  table.set(DeviceType::external,
            [](Arguments... arguments) { return table.on(*Operand(0))(on_host(arguments)...); });
}

template <auto&... tables>
void install_all() {
  (install<tables>(static_cast<typename std::decay_t<decltype(tables)>::Kernel*>(nullptr)), ...);
}

class External final : public Backend {
 public:
  void install_kernels() override {
    install_all<embedding_backward, random_mask>();
    install_all<recur, recur_backward, cumprod_backward, running_argmax>();
    install_all<kernels::poisson, standard_gamma>();
    install_all<layer_norm, layer_norm_backward, group_norm, group_norm_backward, batch_norm,
                batch_norm_backward, attention, attention_backward>();
    install_all<map, kernels::copy, arange, reduce, scan, arg_extreme, argsort, search_sorted,
                softmax, softmax_backward, add_offsets, take, put, nonzero, uniform, normal,
                random_integers, gemm, convolution, convolution_backward, max_pool2d,
                max_pool2d_backward, cross_entropy, cross_entropy_backward, optimizer_step>();
    install_all<kernels::avg_pool2d, avg_pool2d_backward, indices_fit, count_true, check>();
    install_all<fourier, ctc_forward, ctc_backward, kernels::grid_sample, grid_sample_backward>();
    install_all<kernels::mean, power_sum, kernels::bernoulli, determinants,
                cofactors_from_inverse>();
    install_all<cholesky, lu, lu_solve, permutation, solve_triangular, qr, eigh, svd, eig>();
    install_all<distances, distances_backward>();
  }

  int device_count() override { return 1; }

  void* allocate(size_t bytes, int /*device*/) override { return flipped(detail::allocate(bytes)); }

  void deallocate(void* block, size_t bytes, int /*device*/) noexcept override {
    detail::deallocate(flipped(block), bytes);
  }

  void copy(void* to, Device to_device, const void* from, Device from_device,
            size_t bytes) override {
    std::memcpy(to_device.is_cpu() ? to : flipped(to), from_device.is_cpu() ? from : flipped(from),
                bytes);
  }

  // Its kernels are done when they return, so there is nothing to wait for.
  void synchronize(int /*device*/) override {}
};

}  // namespace

Backend* retape_backend(int version) {
  static External backend;
  return version == plugin_version ? &backend : nullptr;
}
