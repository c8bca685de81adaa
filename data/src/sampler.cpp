#include "retape/data/sampler.h"

#include "retape/data/batch_plan.h"
#include "retape/data/sample_order.h"
#include "retape/ops/creation.h"
#include "retape/ops/random.h"

namespace retape::data {
namespace {

int64_t epoch_size(const char* sampler, int64_t count, const SamplerOptions& options) {
  RETAPE_CHECK(count > 0, ValueError, "{}: there must be at least one sample, got {}", sampler,
               count);
  RETAPE_CHECK(options.num_samples.value_or(1) > 0, ValueError,
               "{}: num_samples must be at least 1, got {}", sampler, *options.num_samples);
  return options.num_samples.value_or(count);
}

Tensor random_order(int64_t count) {
  Tensor order = empty({count}, {int64, Device()});
  detail::fill_random_order({order.data_ptr<int64_t>(), static_cast<size_t>(count)},
                            default_generator());
  return order;
}

}  // namespace

Sampler random_sampler(int64_t count, const SamplerOptions& options) {
  const int64_t size = epoch_size("random_sampler", count, options);
  return {size, [=, replacement = options.replacement.value_or(false)] {
            if (replacement) return randint(0, count, {size}, {.device = Device()});
            if (size == count) return random_order(count);
            Tensor order = empty({size}, {int64, Device()});
            for (int64_t first = 0; first < size; first += count) {
              const Tensor round = order.slice(0, first).slice(0, 0, count);
              round.copy_(random_order(count).slice(0, 0, round.size(0)));
            }
            return order;
          }};
}

Sampler weighted_random_sampler(const Tensor& weights, const SamplerOptions& options) {
  constexpr const char* name = "weighted_random_sampler";
  RETAPE_CHECK(weights.dim() == 1, ShapeError, "{}: the weights must be a vector, got shape {}",
               name, weights.shape());
  const int64_t size = epoch_size(name, weights.size(0), options);
  const bool replacement = options.replacement.value_or(true);
  const Tensor own = weights.detach().to(Device(), float64).clone();
  const auto possible = own.count_nonzero().item<int64_t>();
  RETAPE_CHECK(possible > 0 && own.isfinite().logical_and(own.ge(0)).all().item<bool>(), ValueError,
               "{}: the weights must be finite, at least 0 and not all 0", name);
  RETAPE_CHECK(replacement || size <= possible, ValueError,
               "{}: {} samples cannot be drawn without replacement from {} weights above 0", name,
               size, possible);
  return {size, [=] { return own.multinomial(size, {.replacement = replacement}); }};
}

Sampler subset_random_sampler(const Tensor& indices) {
  const Tensor own = detail::sample_numbers("subset_random_sampler", indices).clone();
  return {own.size(0), [own] { return own.index_select(0, random_order(own.size(0))); }};
}

BatchSampler batch_sampler(const Sampler& sampler, int64_t batch_size, bool drop_last) {
  RETAPE_CHECK(sampler.draw, ValueError, "batch_sampler: the sampler has no draw function");
  const int64_t size = detail::batch_count(sampler.size, batch_size, drop_last);
  return {size, [=] {
            std::vector<Tensor> batches = detail::drawn_by(sampler).split(batch_size);
            batches.resize(size);
            return batches;
          }};
}

}  // namespace retape::data

namespace retape::detail {

Tensor sample_numbers(const char* caller, const Tensor& numbers) {
  RETAPE_CHECK(numbers.dim() == 1, ShapeError,
               "{}: the numbers of samples must be a vector, got shape {}", caller,
               numbers.shape());
  const bool are_integers =
      !numbers.is_floating_point() && !numbers.is_complex() && numbers.dtype() != bool_;
  RETAPE_CHECK(are_integers || numbers.numel() == 0, DTypeError,
               "{}: the numbers of samples must be integers, got {}", caller, numbers.dtype());
  return numbers.to(Device(), int64).contiguous();
}

Tensor drawn_by(const data::Sampler& sampler) {
  Tensor numbers = sample_numbers("Sampler", sampler.draw());
  RETAPE_CHECK(numbers.size(0) == sampler.size, ValueError,
               "Sampler: its size is {}, but it drew {} samples", sampler.size, numbers.size(0));
  return numbers;
}

}  // namespace retape::detail
