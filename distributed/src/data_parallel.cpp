#include "retape/nn/data_parallel.h"

#include <chrono>
#include <exception>

#include "averaging.h"
#include "retape/autograd/grad_mode.h"
#include "retape/autograd/hooks.h"
#include "retape/autograd/tape.h"
#include "retape/autograd/thread_state.h"
#include "retape/core/cuda.h"
#include "retape/distributed/detail/agreement.h"
#include "same_model.h"
#include "shared_buffers.h"
#include "world.h"

namespace retape::nn {
namespace {

using detail::Averaging;
using detail::Override;
using detail::Ref;
using detail::World;

constexpr int64_t max_samples = int64_t{1} << 53;

/// Adds the time until the end of the scope.
class Stopwatch {
 public:
  explicit Stopwatch(double& seconds) : seconds_(seconds) {}
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() { seconds_ += std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;

  double& seconds_;
  Clock::time_point start_ = Clock::now();
};

/// This rank's part of a DataParallel, which its NoSync scopes share.
class Replica final : public detail::Shared {
 public:
  Replica(const Module& module, const DataParallelOptions& options)
      : buffers(module.buffers()),
        options_(options),
        parameters_(module.parameters()),
        hooks_(parameters_.size()) {}

  ~Replica() override {
    for (std::optional<HookHandle>& hook : hooks_) {
      if (hook) hook->remove();
    }
  }

  /// A frozen parameter is thawed to take its hook, so that a later thaw cannot go unseen. One that
  /// cannot be thawed as it is may be converted, so this is done again before each pass.
  void add_missing_hooks() {
    for (int64_t number = 0; number < std::ssize(parameters_); ++number) {
      const Tensor& parameter = parameters_[number];
      const bool is_frozen = !parameter.requires_grad();
      if (hooks_[number] || !is_inexact(parameter.dtype()) ||
          (is_frozen && parameter.is_inference()))
        continue;
      if (is_frozen) parameter.requires_grad_();
      hooks_[number] = parameter.register_post_accumulate_grad_hook(
          [this, number](const Tensor&) { arrived(number); });
      if (is_frozen) parameter.requires_grad_(false);
    }
  }

  void backward(const Tensor& loss, int64_t samples, const BackwardOptions& options) {
    RETAPE_CHECK(!is_in_pass_, AutogradError, "DataParallel::backward: it is running already");
    add_missing_hooks();
    const Override<bool> in_pass(is_in_pass_, true);
    traffic = {};
    if (World::current() && no_sync_scopes == 0) {
      averaged_pass(loss, samples, options);
      buffers.share();
    } else {
      pass(loss, weight_of(samples, "DataParallel::backward under no_sync"), options);
    }
  }

  int64_t model_number = 0;  ///< counts the models that the ranks have made together
  int64_t no_sync_scopes = 0;
  Traffic traffic;
  detail::SharedBuffers buffers;

 private:
  void arrived(int64_t number) {
    if (options_.plain_backward && !is_in_pass_ && no_sync_scopes == 0) return average_later();
    RETAPE_CHECK(
        is_in_pass_ || no_sync_scopes > 0, AutogradError,
        "backward: it has reached a parameter of a DataParallel, whose gradients would now "
        "differ between ranks; call that one's backward, or open its no_sync scope");
    if (!averaging_) return;
    const NoGrad off;
    World::current()->close_on_failure([&] { averaging_->arrived(number); });
  }

  void average_later() {
    RETAPE_CHECK(!is_grad_enabled(), AutogradError,
                 "backward: the average of a DataParallel has no derivative; for create_graph, use "
                 "autograd::grad");
    if (!World::current()) return;
    RETAPE_CHECK(!cuda::is_capturing(), DeviceError, "DataParallel: a Graph cannot record it");
    detail::after_backward(this, [self = Ref<Replica>::share(this)] {
      const Override<bool> in_pass(self->is_in_pass_, true);
      self->traffic = {};
      self->averaged_pass({}, 1, {});
      self->buffers.share();
    });
  }

  /// The factor on this rank's loss that turns the plain average of the ranks' gradients into the
  /// mean over all samples. Because the loss is scaled and not the gradients, those from earlier
  /// passes can accumulate in the same tensors.
  double weight_of(int64_t samples, std::string_view call) {
    const Stopwatch waiting(traffic.seconds_waiting);
    double total = 0;
    for (const int64_t count : detail::agree_on(call, samples)) total += static_cast<double>(count);
    return samples == 0 ? 0 : static_cast<double>(samples) * distributed::world_size() / total;
  }

  static void pass(const Tensor& loss, double weight, const BackwardOptions& options) {
    if (weight == 0) return;
    loss.backward(weight == 1 ? Tensor() : loss.new_full(loss.shape(), weight), options);
  }

  /// Without a loss, it averages the gradients that there are.
  void averaged_pass(const Tensor& loss, int64_t samples, const BackwardOptions& options) {
    Averaging averaging(parameters_, options_.bucket_bytes);
    // The number tells two models of one layout apart.
    const double weight =
        weight_of(samples, fmt::format("{} of model {}", averaging.call(), model_number));

    // An exception is held back until the transfers are done, because the other ranks wait for this
    // rank's buckets even if its pass fails.
    std::exception_ptr failure;
    try {
      const Override<Averaging*> active(averaging_, &averaging);
      const Override<bool> reserved(World::current()->is_averaging, true);
      if (samples > 0 && loss.defined()) {
        averaging.expect_from(loss);
        pass(loss, weight, options);
      }
    } catch (...) {
      failure = std::current_exception();
    }

    double seconds_waiting = traffic.seconds_waiting;
    const bool all_succeeded = World::current()->close_on_failure([&] {
      const NoGrad off;
      const Stopwatch waiting(seconds_waiting);
      return averaging.finish(static_cast<bool>(failure));
    });
    traffic = averaging.traffic();
    traffic.seconds_waiting = seconds_waiting;
    if (!all_succeeded) throw_on_all(failure);
  }

  [[noreturn]] static void throw_on_all(const std::exception_ptr& own) {
    const auto share = [](const char* what) {
      return detail::first_text(
          "the failure of DataParallel::backward",
          what ? fmt::format("it failed on rank {}: {}", distributed::rank(), what) : "");
    };
    if (!own) detail::fail<DistributedError>("DataParallel::backward: {}", share(nullptr));
    try {
      std::rethrow_exception(own);
    } catch (const std::exception& error) {
      share(error.what());
      throw;
    } catch (...) {
      share("an exception of unknown type");
      throw;
    }
  }

  const DataParallelOptions options_;
  const std::vector<Tensor> parameters_;
  std::vector<std::optional<HookHandle>> hooks_;
  bool is_in_pass_ = false;
  Averaging* averaging_ = nullptr;
};

Replica& replica_in(const Ref<detail::Shared>& shared) {
  RETAPE_CHECK(shared, ValueError, "DataParallel: it has been moved from");
  return static_cast<Replica&>(*shared);
}

}  // namespace

DataParallel::DataParallel(const Module& module, const DataParallelOptions& options)
    : replica_(Ref<detail::Shared>::adopt(new Replica(module, options))) {
  RETAPE_CHECK(options.bucket_bytes > 0, ValueError,
               "DataParallel: bucket_bytes must be at least 1, got {}", options.bucket_bytes);
  replica_in(replica_).add_missing_hooks();
  distributed::init();
  if (!World::current()) return;
  detail::check_same_model(module);
  static int64_t models = 0;
  replica_in(replica_).model_number = ++models;
  for (const Tensor& parameter : module.parameters()) distributed::broadcast(parameter);
  replica_in(replica_).buffers.share();
}

void DataParallel::backward(const Tensor& loss, int64_t samples, const BackwardOptions& options) {
  RETAPE_CHECK(samples >= 0 && samples <= max_samples, ValueError,
               "DataParallel::backward: samples must be from 0 to 2^53, got {}", samples);
  RETAPE_CHECK(samples == 0 || loss.defined(), ValueError,
               "DataParallel::backward: the loss is undefined, but there are {} samples", samples);
  RETAPE_CHECK(samples == 0 || (loss.numel() == 1 && loss.is_floating_point()), AutogradError,
               "DataParallel::backward: the loss must be one real number, got {} of shape {}",
               loss.dtype(), loss.shape());
  RETAPE_CHECK(!options.create_graph, AutogradError,
               "DataParallel::backward: the average has no derivative; for create_graph, use "
               "autograd::grad");
  RETAPE_CHECK(!cuda::is_capturing() || !World::current(), DeviceError,
               "DataParallel::backward: a Graph cannot record it");
  replica_in(replica_).backward(loss, samples, options);
}

DataParallel::NoSync DataParallel::no_sync() { return NoSync(replica_); }

void DataParallel::set_buffers(const std::vector<Tensor>& buffers) {
  replica_in(replica_).buffers = detail::SharedBuffers(buffers);
}

Traffic DataParallel::traffic() const { return replica_in(replica_).traffic; }

DataParallel::NoSync::NoSync(Ref<detail::Shared> replica) : replica_(std::move(replica)) {
  ++replica_in(replica_).no_sync_scopes;
}

DataParallel::NoSync::~NoSync() { --replica_in(replica_).no_sync_scopes; }

}  // namespace retape::nn
