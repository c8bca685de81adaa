// A loader's position and randomness, and checkpoints.

#include <cmath>
#include <span>
#include <tuple>

#include "retape/data/batch_plan.h"
#include "retape/data/sample_order.h"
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
    train::CheckpointPart callbacks = {[part] { return state_of(part); },
                                       taking_state(part.attr("set"))};
    if (nb::cast<bool>(part.attr("can_check")))
      callbacks.check_state_dict = taking_state(part.attr("check"));
    callbacks.is_optional = nb::cast<bool>(part.attr("is_optional"));
    checkpoint.add(name.c_str(), callbacks);
  }
  return checkpoint;
}

std::string path_in(nb::handle object) {
  const auto bytes = nb::cast<nb::bytes>(object);
  return {bytes.c_str(), bytes.size()};
}

using Position = detail::LoaderPosition;

/// Python keeps a position as a named tuple of its fields, so that a loader can be copied.
auto fields_of(Position& p) {
  auto& [seed, epoch, batch, loops, has_seed, keeps_seed, first, backward_passes, begun, loaded,
         took_only_batch, owns] = p;
  // Files hold the seed's bits in an int64.
  return std::tie(reinterpret_cast<int64_t&>(seed), epoch, batch, loops, has_seed, keeps_seed,
                  first, backward_passes, begun, loaded, took_only_batch, owns);
}

Position position_in(nb::handle tuple) {
  Position position;
  int i = 0;
  std::apply([&]<class... T>(T&... field) { ((field = nb::cast<T>(tuple[i++])), ...); },
             fields_of(position));
  return position;
}

nb::object changed(nb::handle tuple, FunctionRef<void(Position&)> change) {
  Position position = position_in(tuple);
  change(position);
  return std::apply([&](auto... field) { return tuple.type()(field...); }, fields_of(position));
}

/// Any entry that is not a 64-bit integer becomes NaN, which is refused only if it is needed.
StateDict integers_in(nb::handle dict) {
  StateDict state;
  for (const auto [name, value] : nb::cast<nb::dict>(dict)) {
    int64_t number = 0;
    const bool is_integer = PyLong_Check(value.ptr()) && nb::try_cast(value, number);
    state.set(nb::str(name).c_str(), is_integer ? full({}, number, {int64, Device()})
                                                : full({}, NAN, {float64, Device()}));
  }
  return state;
}

Generator& or_default(Generator* generator) { return generator ? *generator : default_generator(); }

void bind_position(const Table& table) {
  table.function("begin_loop(position, generator, shuffles)",
                 [](nb::handle position, Generator* generator, bool shuffles) {
                   return changed(position, [&](Position& p) {
                     p.begin_loop(or_default(generator), shuffles);
                   });
                 });
  table.function(
      "deliver(position, number, used_generator, generator)",
      [](nb::handle position, int64_t number, bool used_generator, Generator* generator) {
        return changed(position, [&](Position& p) {
          p.deliver(number, used_generator, or_default(generator));
        });
      });
  table.function("end_epoch(position)", [](nb::handle position) {
    return changed(position, [](Position& p) { p.end_epoch(); });
  });
  table.function("leave_at_end(position)", [](nb::handle position) {
    return changed(position, [](Position& p) { p.leave_at_end(); });
  });
  table.function("batch_count(samples, batch_size, drop_last)", detail::batch_count);
  table.function(
      "position_state(position, dataset_size, batch_size, shuffle, subset) -> dict[str, Any]",
      [](nb::handle position, const detail::LoaderLayout& layout) -> nb::object {
        nb::dict state;
        for (const auto& [name, number] : position_in(position).to_state(layout)) {
          state[name.c_str()] = to_python(number.item());
        }
        return state;
      });
  table.function("loaded_position(position, saved, dataset_size, batch_size, shuffle, subset)",
                 [](nb::handle position, nb::handle saved, const detail::LoaderLayout& layout) {
                   return changed(position, [&](Position& p) {
                     p = Position::from_state(integers_in(saved), layout);
                   });
                 });
  table.function("seed_of(position, number)", [](nb::handle position, int64_t number) {
    return position_in(position).seed_of(number);
  });
  table.function("work_on_batch(generator, work) -> tuple[Any, bool]",
                 [](Generator* generator, nb::handle work) -> nb::object {
                   nb::object result;
                   const bool used_generator =
                       detail::work_on_batch(or_default(generator), [&] { result = work(); });
                   return nb::make_tuple(result, used_generator);
                 });
}

std::span<int64_t> span_of(In indices) {
  return {indices.data_ptr<int64_t>(), static_cast<size_t>(indices.numel())};
}

void bind_orders(const Table& table) {
  table.function("random_order(size, generator)",
                 long_running([](int64_t size, Generator* generator) {
                   Tensor order = empty({size}, {int64, Device()});
                   detail::fill_random_order(span_of(order), or_default(generator));
                   return order;
                 }));
  table.function("split_order(size, generator)",
                 long_running([](int64_t size, Generator* generator) {
                   Tensor order = empty({size}, {int64, Device()});
                   detail::fill_split_order(span_of(order), generator);
                   return order;
                 }));
  table.function("digest_indices(digest, indices)", [](Seed digest, In indices) {
    const Tensor dense = indices.to(Device(), int64).contiguous();
    return static_cast<int64_t>(detail::digest_indices(digest.bits, span_of(dense)));
  });
}

}  // namespace

void bind_training(const Table& table) {
  const Table training =
      table.submodule("_training").with_host_effect("uses a data loader or a checkpoint");
  bind_position(training);
  bind_orders(training);
  training.function("check_parts(parts)", [](nb::handle parts) { checkpoint_of(parts); });
  training.function("save_checkpoint(parts, path)", [](nb::handle parts, nb::handle path) {
    checkpoint_of(parts).save(path_in(path));
  });
  training.function("load_checkpoint(parts, path)", [](nb::handle parts, nb::handle path) {
    checkpoint_of(parts).load(path_in(path));
  });
}

}  // namespace retape::python
