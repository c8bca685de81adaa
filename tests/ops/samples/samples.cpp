#include "ops/samples/samples.h"

namespace retape::testing {
namespace {

std::vector<void (*)()>& blocks() {
  static std::vector<void (*)()> all;
  return all;
}

std::multimap<std::string, Sample>& collected() {
  static std::multimap<std::string, Sample> all;
  return all;
}

// A copy with history and the same strides, which an in-place sample may write to.
Tensor writable(const Tensor& input) {
  if (input.is_contiguous()) return input.clone();
  int64_t span = 1;
  for (int64_t d = 0; d < input.dim(); ++d) span += (input.size(d) - 1) * input.stride(d);
  return zeros(span, input.options()).as_strided(input.shape(), input.stride()).copy_(input);
}

}  // namespace

std::vector<Tensor> Sample::operator()(std::vector<Tensor> arguments) const {
  for (Tensor& argument : arguments) argument = writable(argument);
  arguments.resize(4);
  manual_seed(1);
  return function(arguments[0], arguments[1], arguments[2], arguments[3]);
}

const std::multimap<std::string, Sample>& all_samples() {
  if (collected().empty()) {
    for (const auto block : blocks()) {
      manual_seed(0);
      block();
    }
  }
  return collected();
}

void sample(const std::string& op, std::vector<Tensor> inputs, SampleText call) {
  collected().emplace(op, Sample{std::move(inputs), call.function, call.text});
}

bool add_sample_block(void (*block)()) {
  blocks().push_back(block);
  return true;
}

Tensor between(double low, double high, const Shape& shape) {
  const int64_t count = empty(shape).numel();
  const int64_t cells = count + count % 2;
  const Tensor chosen = randperm(cells, {.dtype = float64}).slice(0, 0, count);
  const Tensor within_cell = 0.3 + 0.4 * rand(count, {.dtype = float64});
  return (low + (chosen + within_cell) / cells * (high - low)).view(shape).detach();
}

Tensor complexes(const Shape& shape) {
  Shape pairs = shape;
  pairs.push_back(2);
  return between(-1.2, 1.2, pairs).view_as_complex().detach();
}

}  // namespace retape::testing
