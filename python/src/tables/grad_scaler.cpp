// What retape.amp.GradScaler calls. It keeps a C++ LossScaler in a capsule.

#include "retape/optim/grad_scaler.h"

#include "python_function.h"
#include "table.h"

namespace retape::python {
namespace {

using detail::LossScale;
using detail::LossScaler;

LossScale loss_scale_in(nb::handle state) {
  const auto number = [&]<class T>(const char* name, T) {
    return value_of<T>(nb::object(state[name]), name);
  };
  const LossScale scale = {number("scale", 0.0), number("growth_factor", 0.0),
                           number("backoff_factor", 0.0), number("growth_interval", int64_t{}),
                           number("_growth_tracker", int64_t{})};
  scale.check();
  return scale;
}

nb::object scaler_state(nb::handle capsule) {
  const LossScale& scale = unboxed<LossScaler>(capsule).state;
  nb::dict state;
  state["scale"] = scale.scale;
  state["growth_factor"] = scale.growth_factor;
  state["backoff_factor"] = scale.backoff_factor;
  state["growth_interval"] = scale.growth_interval;
  state["_growth_tracker"] = scale.growth_tracker;
  return state;
}

// A pickle holds the iteration as a dict from the id of each optimiser to whether its gradients
// were finite, and a set of the ids of those that have stepped.
nb::object scaler_iteration(nb::handle capsule) {
  const nb::dict is_finite;
  nb::set stepped;
  for (const auto& record : unboxed<LossScaler>(capsule).this_iteration) {
    is_finite[nb::int_(record.optimizer)] = record.is_finite;
    if (record.has_stepped) stepped.add(record.optimizer);
  }
  return nb::make_tuple(is_finite, stepped);
}

nb::object make_scaler(nb::handle state, nb::handle is_finite, nb::handle stepped) {
  LossScaler scaler = {loss_scale_in(state)};
  for (const auto [id, finite] : nb::cast<nb::dict>(is_finite)) {
    scaler.this_iteration.push_back(
        {nb::cast<uintptr_t>(id), nb::cast<bool>(finite), nb::cast<nb::set>(stepped).contains(id)});
  }
  return boxed(std::move(scaler));
}

uintptr_t id_of(nb::handle object) { return reinterpret_cast<uintptr_t>(object.ptr()); }

void unscale_optimizer(nb::handle capsule, nb::handle optimizer) {
  auto& scaler = unboxed<LossScaler>(capsule);
  scaler.unscale(id_of(optimizer), [&] {
    Tensors parameters;
    for (const nb::handle group : optimizer.attr("param_groups")) {
      for (const nb::handle parameter : group["params"]) {
        parameters.push_back(*value_of<BorrowedTensor>(parameter, "a parameter").tensor);
      }
    }
    // The GIL guards the scaler, so the work that runs without it takes a copy of the scale.
    const LossScale scale = scaler.state;
    Work work;
    weigh(parameters, work);
    const WithoutGil scope(work.is_long());
    return scale.unscale(parameters);
  });
}

nb::object step_scaled(nb::handle capsule, nb::handle optimizer, nb::handle unscale,
                       nb::handle step) {
  nb::object result = nb::none();
  unboxed<LossScaler>(capsule).step(
      id_of(optimizer), [&] { unscale(optimizer); }, [&] { result = step(); });
  return result;
}

}  // namespace

void bind_grad_scaler(const Table& table) {
  const Table scaler = table.submodule("_scaler");
  scaler.function("make(state, is_finite, stepped)", make_scaler);
  scaler.function("iteration(scaler)", scaler_iteration);
  scaler.function("state(scaler) -> dict[str, Any]", scaler_state);
  scaler.function("set_state(scaler, state)", [](nb::handle capsule, nb::handle state) {
    unboxed<LossScaler>(capsule).state = loss_scale_in(state);
  });
  scaler.function("scale(scaler, loss)", [](nb::handle capsule, In loss) {
    const LossScale scale = unboxed<LossScaler>(capsule).state;
    const WithoutGil scope(is_large(loss));
    return scale.times(loss);
  });
  scaler.function("unscale(scaler, optimizer)", unscale_optimizer);
  scaler.function("step(scaler, optimizer, unscale, step)", step_scaled);
  scaler.function("update(scaler, new_scale)", [](nb::handle capsule, MaybeFloat new_scale) {
    unboxed<LossScaler>(capsule).update(new_scale);
  });
}

}  // namespace retape::python
