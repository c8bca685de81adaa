#include "retape/distributed/detail/generators.h"

#include "retape/distributed.h"
#include "retape/distributed/detail/agreement.h"
#include "retape/io/detail/saved_numbers.h"
#include "retape/ops/creation.h"

namespace retape::detail {

void add_all_ranks(StateDict& file, const std::string& name, const Generator& generator) {
  const GeneratorState state = generator.get_state();
  const std::vector own = {static_cast<int64_t>(state.seed), static_cast<int64_t>(state.offset)};
  file.set(name + ".ranks", distributed::all_gather(tensor(own, 2, {.device = Device()})));
}

void choose_own_rank(StateDict& file, const std::string& name, const Generator& generator) {
  const uint64_t own_seed = generator.initial_seed();
  const auto first_seed = static_cast<uint64_t>(
      agree_on("the loading of generator " + name, static_cast<int64_t>(own_seed))[0]);
  const StateDict saved = file.under(name + ".");
  const Tensor ranks = saved.contains("ranks") ? saved["ranks"] : Tensor();
  RETAPE_CHECK(
      !ranks.defined() || (ranks.dtype() == int64 && ranks.dim() == 2 && ranks.size(1) == 2),
      ValueError, R"({}: "ranks" must hold two int64 for each rank, got {} of shape {})", name,
      ranks.dtype(), ranks.shape());
  if (ranks.defined() && distributed::rank() < ranks.size(0)) {
    const Tensor own = ranks.select(0, distributed::rank());
    file.set(name + ".seed", own.select(0, 0));
    file.set(name + ".offset", own.select(0, 1));
  } else if (saved.contains("seed")) {
    const auto seed = static_cast<uint64_t>(saved_integer(name, saved, "seed", INT64_MIN));
    file.set(name + ".seed", as_saved(static_cast<int64_t>(seed + (own_seed - first_seed))));
  }
}

}  // namespace retape::detail
