// A loader's randomness, and checkpoints.

#include "retape/data/batch_plan.h"
#include "retape/train/checkpoint.h"
#include "table.h"

namespace retape::python {
namespace {

StateDict state_of(nb::handle part) {
  const nb::object state = part.attr("get")();
  StateDict flat;
  for (const auto [name, value] : nb::dict(state[0]))
    flat.set(nb::str(name).c_str(), *unwrap(value));
  for (const auto [key, text] : nb::dict(state[1])) {
    flat.set_metadata(nb::str(key).c_str(), nb::str(text).c_str());
  }
  return flat;
}

Callback<void(const StateDict&)> taking_state(nb::object method) {
  return [method](const StateDict& state) {
    const nb::dict tensors;
    const nb::dict notes;
    for (const auto& [name, tensor] : state) tensors[to_python(name)] = wrap(tensor);
    for (const auto& [key, text] : state.metadata()) notes[to_python(key)] = to_python(text);
    method(tensors, notes);
  };
}

/// From the _Parts of retape/train.py, which outlive it.
train::Checkpoint checkpoint_of(nb::handle parts) {
  train::Checkpoint checkpoint;
  for (const nb::handle part : parts) {
    const nb::str name(part.attr("name"));
    if (Generator* generator = nullptr; load(nb::object(part.attr("part")), generator)) {
      checkpoint.add(name.c_str(), *generator);
      continue;
    }
    train::CheckpointPart reach = {[part] { return state_of(part); },
                                   taking_state(part.attr("set"))};
    if (nb::cast<bool>(part.attr("can_check")))
      reach.check_state_dict = taking_state(part.attr("check"));
    checkpoint.add(name.c_str(), reach);
  }
  return checkpoint;
}

std::string path_in(nb::handle object) {
  const auto bytes = nb::cast<nb::bytes>(object);
  return {bytes.c_str(), bytes.size()};
}

}  // namespace

void bind_training(const Table& table) {
  const Table training = table.submodule("_training");
  training.function("draw_loader_seed(generator)", [](Generator* generator) {
    return static_cast<int64_t>(
        detail::draw_loader_seed(generator ? *generator : default_generator()));
  });
  training.function(
      "shuffled_order(size, seed, epoch)", [](int64_t size, Seed seed, int64_t epoch) {
        return tensor(detail::shuffled_order(size, seed.bits, epoch), size, {.device = Device()});
      });
  training.function("work_on_batch(seed, epoch, batch, work)",
                    [](Seed seed, int64_t epoch, int64_t batch, nb::handle work) {
                      nb::object result;
                      detail::work_on_batch(seed.bits, epoch, batch, [&] { result = work(); });
                      return result;
                    });
  training.function("check_parts(parts)", [](nb::handle parts) { checkpoint_of(parts); });
  training.function("save_checkpoint(parts, path)", [](nb::handle parts, nb::handle path) {
    checkpoint_of(parts).save(path_in(path));
  });
  training.function("load_checkpoint(parts, path)", [](nb::handle parts, nb::handle path) {
    checkpoint_of(parts).load(path_in(path));
  });
}

}  // namespace retape::python
