// The samplers, each as a function from a generator to an epoch's samples.

#include "retape/data/batch_plan.h"
#include "retape/data/sampler.h"
#include "table.h"

namespace retape::python {
namespace {

Tensor epoch_of(const data::Sampler& sampler, Generator* generator) {
  if (!generator) return sampler.draw();
  Tensor drawn;
  detail::work_on_batch(*generator, [&] { drawn = sampler.draw(); });
  return drawn;
}

}  // namespace

void bind_samplers(const Table& table) {
  const Table samplers = table.submodule("_samplers").with_host_effect("uses a sampler");
  samplers.function(
      "random(count, replacement, num_samples, generator=None)",
      long_running([](int64_t count, const data::SamplerOptions& options, Generator* generator) {
        return epoch_of(data::random_sampler(count, options), generator);
      }));
  samplers.function("weighted(weights, replacement, num_samples, generator=None)",
                    [](In weights, const data::SamplerOptions& options, Generator* generator) {
                      return epoch_of(data::weighted_random_sampler(weights, options), generator);
                    });
}

}  // namespace retape::python
