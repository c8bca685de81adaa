#include <algorithm>
#include <cstddef>
#include <optional>

#include "convolution_primitives.h"
#include "retape/core/memory.h"
#include "team.h"

// oneDNN wants its own layouts. Where it pays, each thread takes one image at a time through
// reorder, convolution and reorder, so the reordered copies are small and never leave its cache.

namespace retape::cpu_backend {
namespace {

using Direction = ConvolutionProblem::Direction;
using Buffer = detail::Scratch<std::byte>;
using onednn::ConvolutionPrimitives;

/// With fewer positions than this in an image, reading the weight once an image costs too much.
constexpr int64_t min_positions_by_image = 128;

/// The largest weight for which the batch is split into one slice a thread. Each such thread reads
/// all the weights and accumulates its own gradient, whereas oneDNN's threading divides the
/// weights.
constexpr int64_t max_weights_by_share = int64_t{1} << 16;

/// The batch as `slices` slices of `images` images, dealt into `shares` that run side by side,
/// each on `threads` threads.
struct Schedule {
  int64_t images;
  int64_t slices;
  int64_t shares;
  int threads;
};

Schedule schedule_for(const ConvolutionProblem& problem) {
  const int threads = threads_for(problem.multiplications());
  if (problem.positions() >= min_positions_by_image && shares_evenly(problem.batch(), threads)) {
    return {.images = 1, .slices = problem.batch(), .shares = threads, .threads = 1};
  }
  if (problem.batch() % threads == 0 && problem.weight.numel() <= max_weights_by_share) {
    return {
        .images = problem.batch() / threads, .slices = threads, .shares = threads, .threads = 1};
  }
  return {.images = problem.batch(), .slices = 1, .shares = 1, .threads = threads};
}

/// The primitives and buffers with which one thread convolves slices of the batch.
class Worker {
 public:
  /// With `reuses_staged_output`, each run is given the output slice that another worker has
  /// already converted, so this worker needs no buffer for it.
  Worker(const ConvolutionProblem& problem, const Schedule& schedule,
         bool reuses_staged_output = false)
      : problem_(problem),
        slices_(schedule.slices),
        team_(schedule.threads),
        primitives_(find(problem, schedule)),
        input_buffer_(primitives_.input.buffer_bytes()),
        output_buffer_(reuses_staged_output ? 0 : primitives_.output.buffer_bytes()),
        streamed_(problem.stream && !reuses_staged_output ? problem.output.numel() / slices_ : 0) {}

  /// `weight` must be in the primitive's layout. Returns the address of the output's slice in the
  /// primitive's layout.
  const void* run(int64_t slice, const void* weight, const void* bias,
                  const void* staged_output = nullptr) {
    const StagedSlice input{primitives_.input, slice_of(problem_.input, slice),
                            input_buffer_.data(), problem_.direction == Direction::backward_data};
    const StagedSlice output{primitives_.output,
                             problem_.stream ? streamed_.data() : slice_of(problem_.output, slice),
                             output_buffer_.data(), problem_.direction == Direction::forward};
    if (!staged_output) {
      if (!output.is_written) stream(slice);
      staged_output = output.before();
    }
    primitives_.convolution.run({input.before(), weight, bias, staged_output});
    input.after();
    output.after();
    if (output.is_written) stream(slice);
    return staged_output;
  }

 private:
  /// A slice of the input or of the output, on its way to the primitive or from it.
  struct StagedSlice {
    onednn::Staging& staging;
    void* slice;
    void* buffer;
    bool is_written;

    const void* before() const {
      if (is_written) return staging.converts() ? buffer : slice;
      return staging.read(slice, buffer);
    }
    void after() const {
      if (is_written) staging.convert(buffer, slice);
    }
  };

  static ConvolutionPrimitives& find(const ConvolutionProblem& problem, const Schedule& schedule) {
    auto* primitives = onednn::find_convolution(problem, schedule.images, schedule.threads);
    RETAPE_CHECK(primitives, DeviceError, "oneDNN declines a convolution that it has accepted");
    return *primitives;
  }

  void stream(int64_t slice) const {
    const int64_t images = problem_.batch() / slices_;
    if (problem_.stream) (*problem_.stream)(streamed_.data(), slice* images, images);
  }

  void* slice_of(const Tensor& tensor, int64_t slice) const {
    return static_cast<std::byte*>(tensor.data_ptr()) +
           slice * (tensor.numel() / slices_) * tensor.element_size();
  }

  const ConvolutionProblem& problem_;
  int64_t slices_;
  TeamSize team_;
  ConvolutionPrimitives& primitives_;
  Buffer input_buffer_;
  Buffer output_buffer_;
  detail::Scratch<float> streamed_;  ///< a slice of the output, in its own layout
};

void write_images(const ConvolutionProblem& problem, const Schedule& schedule,
                  onednn::Staging& staging) {
  const Buffer buffer(staging.buffer_bytes());
  const void* weight = staging.read(problem.weight.data_ptr(), buffer.data());
  const void* bias = problem.bias.defined() ? problem.bias.data_ptr() : nullptr;
  for_each_share(schedule.shares, schedule.slices, [&](int64_t, int64_t first, int64_t last) {
    Worker worker(problem, schedule);
    for (int64_t slice = first; slice < last; ++slice) worker.run(slice, weight, bias);
  });
}

/// The input's gradient, computed along with the weight's so that each slice of the output's
/// gradient is converted only once.
struct InputGradJob {
  const ConvolutionProblem& problem;
  const void* weight;  ///< in its primitive's layout
};

/// Each share sums its slices' gradients, the weight's and then the bias's, in a row of its own.
void write_weight(const ConvolutionProblem& problem, const Schedule& schedule,
                  onednn::Staging& staging, const InputGradJob* input_grad_job = nullptr) {
  constexpr int64_t line = detail::block_alignment / sizeof(float);
  const auto whole_lines = [](int64_t count) { return (count + line - 1) / line * line; };
  const auto weight_count = static_cast<int64_t>(staging.bytes / sizeof(float));
  const int64_t bias_count = problem.bias.defined() ? problem.bias.numel() : 0;
  const int64_t bias_at = whole_lines(weight_count);
  const int64_t row = bias_at + whole_lines(bias_count);
  const auto add = [&](float* sum, const float* term) {
    add_into(sum, term, weight_count);
    add_into(sum + bias_at, term + bias_at, bias_count);
  };

  const detail::Scratch<float> sums(schedule.shares * row);
  for_each_share(schedule.shares, schedule.slices, [&](int64_t share, int64_t first, int64_t last) {
    Worker worker(problem, schedule);
    std::optional<Worker> second;
    if (input_grad_job) second.emplace(input_grad_job->problem, schedule, true);
    const auto run = [&](int64_t slice, float* into) {
      const void* staged = worker.run(slice, into, into + bias_at);
      if (second) second->run(slice, input_grad_job->weight, nullptr, staged);
    };
    float* sum = &sums[share * row];
    run(first, sum);
    const detail::Scratch<float> term(last - first > 1 ? row : 0);
    for (int64_t slice = first + 1; slice < last; ++slice) {
      run(slice, term.data());
      add(sum, term.data());
    }
  });
  for (int64_t share = 1; share < schedule.shares; ++share) add(sums.data(), &sums[share * row]);

  if (staging.converts()) {
    staging.convert(sums.data(), problem.weight.data_ptr());
  } else {
    std::copy_n(sums.data(), weight_count, problem.weight.data_ptr<float>());
  }
  if (bias_count > 0) std::copy_n(&sums[bias_at], bias_count, problem.bias.data_ptr<float>());
}

}  // namespace

bool convolve_with_onednn(const ConvolutionProblem& problem) {
  onednn::generate_first_code();
  const Schedule schedule = schedule_for(problem);
  const TeamSize team(schedule.threads);
  auto* primitives = onednn::find_convolution(problem, schedule.images, schedule.threads);
  if (!primitives) return false;
  if (problem.direction == Direction::backward_weights) {
    write_weight(problem, schedule, primitives->weight);
  } else {
    write_images(problem, schedule, primitives->weight);
  }
  return true;
}

bool differentiate_with_onednn(const ConvolutionProblem& for_weight,
                               const ConvolutionProblem& for_input) {
  onednn::generate_first_code();
  const Schedule schedule = schedule_for(for_weight);
  const TeamSize team(schedule.threads);
  auto* first = onednn::find_convolution(for_weight, schedule.images, schedule.threads);
  auto* second = onednn::find_convolution(for_input, schedule.images, schedule.threads);
  if (!first || !second || first->output_layout != second->output_layout) return false;
  const Buffer buffer(second->weight.buffer_bytes());
  const InputGradJob input_grad_job{
      for_input, second->weight.read(for_input.weight.data_ptr(), buffer.data())};
  write_weight(for_weight, schedule, first->weight, &input_grad_job);
  return true;
}

}  // namespace retape::cpu_backend
