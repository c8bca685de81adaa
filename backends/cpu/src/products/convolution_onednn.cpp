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

using Target = ConvolutionPass::Target;
using Buffer = detail::Scratch<std::byte>;
using onednn::ConvolutionPrimitives;

/// With fewer positions than this in an image, reading the weight once an image costs too much.
constexpr int64_t fewest_positions_by_image = 128;

/// Every share reads all the weights and sums a gradient of its own. oneDNN's threads divide them.
constexpr int64_t most_weights_by_share = int64_t{1} << 16;

/// The batch as `slices` slices of `images` images, dealt into `shares` that run side by side,
/// each on `threads` threads.
struct Schedule {
  int64_t images;
  int64_t slices;
  int64_t shares;
  int threads;
};

Schedule schedule_for(const ConvolutionPass& pass) {
  const int threads = threads_for(pass.multiplications());
  if (pass.positions() >= fewest_positions_by_image && shares_evenly(pass.batch(), threads)) {
    return {.images = 1, .slices = pass.batch(), .shares = threads, .threads = 1};
  }
  if (pass.batch() % threads == 0 && pass.weight.numel() <= most_weights_by_share) {
    return {.images = pass.batch() / threads, .slices = threads, .shares = threads, .threads = 1};
  }
  return {.images = pass.batch(), .slices = 1, .shares = 1, .threads = threads};
}

/// One thread's means to run a pass on slices of the batch.
class Worker {
 public:
  /// With `follows`, each run is handed the output that another worker has staged.
  Worker(const ConvolutionPass& pass, const Schedule& schedule, bool follows = false)
      : pass_(pass),
        slices_(schedule.slices),
        team_(schedule.threads),
        primitives_(find(pass, schedule)),
        input_buffer_(primitives_.input.buffer_bytes()),
        output_buffer_(follows ? 0 : primitives_.output.buffer_bytes()) {}

  /// `weight` is in the primitive's layout. Returns where the output's slice lies in its own.
  const void* run(int64_t slice, const void* weight, const void* bias,
                  const void* staged_output = nullptr) {
    const Side input{primitives_.input, slice_of(pass_.input, slice), input_buffer_.data(),
                     pass_.target == Target::input};
    const Side output{primitives_.output, slice_of(pass_.output, slice), output_buffer_.data(),
                      pass_.target == Target::output};
    if (!staged_output) staged_output = output.before();
    primitives_.convolution.run({input.before(), weight, bias, staged_output});
    input.after();
    output.after();
    return staged_output;
  }

 private:
  /// A slice of the input or of the output, on its way to the primitive or from it.
  struct Side {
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

  static ConvolutionPrimitives& find(const ConvolutionPass& pass, const Schedule& schedule) {
    auto* primitives = onednn::find_convolution(pass, schedule.images, schedule.threads);
    RETAPE_CHECK(primitives, DeviceError, "oneDNN declines a convolution that it has accepted");
    return *primitives;
  }

  void* slice_of(const Tensor& tensor, int64_t slice) const {
    return static_cast<std::byte*>(tensor.data_ptr()) +
           slice * (tensor.numel() / slices_) * tensor.element_size();
  }

  const ConvolutionPass& pass_;
  int64_t slices_;
  TeamSize team_;
  ConvolutionPrimitives& primitives_;
  Buffer input_buffer_;
  Buffer output_buffer_;
};

void write_images(const ConvolutionPass& pass, const Schedule& schedule, onednn::Staging& staging) {
  const Buffer buffer(staging.buffer_bytes());
  const void* weight = staging.read(pass.weight.data_ptr(), buffer.data());
  const void* bias = pass.bias.defined() ? pass.bias.data_ptr() : nullptr;
  for_each_share(schedule.shares, schedule.slices, [&](int64_t, int64_t first, int64_t last) {
    Worker worker(pass, schedule);
    for (int64_t slice = first; slice < last; ++slice) worker.run(slice, weight, bias);
  });
}

/// The input's gradient, which takes each slice of the output's from the weight's.
struct Follower {
  const ConvolutionPass& pass;
  const void* weight;  ///< in its primitive's layout
};

/// Each share sums its slices' gradients, the weight's and then the bias's, in a row of its own.
void write_weight(const ConvolutionPass& pass, const Schedule& schedule, onednn::Staging& staging,
                  const Follower* follower = nullptr) {
  constexpr int64_t line = detail::block_alignment / sizeof(float);
  const auto whole_lines = [](int64_t count) { return (count + line - 1) / line * line; };
  const auto weight_count = static_cast<int64_t>(staging.bytes / sizeof(float));
  const int64_t bias_count = pass.bias.defined() ? pass.bias.numel() : 0;
  const int64_t bias_at = whole_lines(weight_count);
  const int64_t row = bias_at + whole_lines(bias_count);
  const auto add = [&](float* sum, const float* term) {
    add_into(sum, term, weight_count);
    add_into(sum + bias_at, term + bias_at, bias_count);
  };

  const detail::Scratch<float> sums(schedule.shares * row);
  for_each_share(schedule.shares, schedule.slices, [&](int64_t share, int64_t first, int64_t last) {
    Worker worker(pass, schedule);
    std::optional<Worker> second;
    if (follower) second.emplace(follower->pass, schedule, true);
    const auto run = [&](int64_t slice, float* into) {
      const void* staged = worker.run(slice, into, into + bias_at);
      if (second) second->run(slice, follower->weight, nullptr, staged);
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
    staging.convert(sums.data(), pass.weight.data_ptr());
  } else {
    std::copy_n(sums.data(), weight_count, pass.weight.data_ptr<float>());
  }
  if (bias_count > 0) std::copy_n(&sums[bias_at], bias_count, pass.bias.data_ptr<float>());
}

}  // namespace

bool convolve_with_onednn(const ConvolutionPass& pass) {
  onednn::generate_first_code();
  const Schedule schedule = schedule_for(pass);
  const TeamSize team(schedule.threads);
  auto* primitives = onednn::find_convolution(pass, schedule.images, schedule.threads);
  if (!primitives) return false;
  if (pass.target == Target::weight) {
    write_weight(pass, schedule, primitives->weight);
  } else {
    write_images(pass, schedule, primitives->weight);
  }
  return true;
}

bool differentiate_with_onednn(const ConvolutionPass& for_weight,
                               const ConvolutionPass& for_input) {
  onednn::generate_first_code();
  const Schedule schedule = schedule_for(for_weight);
  const TeamSize team(schedule.threads);
  auto* first = onednn::find_convolution(for_weight, schedule.images, schedule.threads);
  auto* second = onednn::find_convolution(for_input, schedule.images, schedule.threads);
  if (!first || !second || first->output_layout != second->output_layout) return false;
  const Buffer buffer(second->weight.buffer_bytes());
  const Follower follower{for_input,
                          second->weight.read(for_input.weight.data_ptr(), buffer.data())};
  write_weight(for_weight, schedule, first->weight, &follower);
  return true;
}

}  // namespace retape::cpu_backend
