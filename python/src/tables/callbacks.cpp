// The parts of autograd that call back into Python: hooks, Function, checkpoint and the Jacobians.

#include "forward_data.h"
#include "python_function.h"
#include "retape/ops/custom_op.h"
#include "table.h"

namespace retape::python {
namespace {

auto as_hook(nb::handle function) {
  return [kept = Kept(function)](const Tensor& tensor) {
    const IntoPython inside;
    return returned_tensor((*kept)(wrap(tensor)));
  };
}

struct FunctionState {
  Kept context;
  bool materializes;
};

// `forward(inputs, wanted)` returns (results, saved, dirty, constant, context, materializes).
Tensors run_forward(const Kept& forward, ForwardContext& c, const Tensors& inputs) {
  const IntoPython inside;
  nb::list wanted;
  for (int64_t i = 0; i < std::ssize(inputs); ++i) wanted.append(c.wants(i));
  const ForwardData data;
  const nb::object parts = (*forward)(to_python(inputs), wanted);
  for (const Tensor& tensor : returned_tensors(parts[1])) {
    data.restore(tensor);
    c.save(tensor);
  }
  for (const Tensor& tensor : returned_tensors(parts[2])) c.mark_dirty(tensor);
  for (const Tensor& tensor : returned_tensors(parts[3])) c.mark_non_differentiable(tensor);
  c.save_value(FunctionState{Kept(nb::object(parts[4])), nb::cast<bool>(parts[5])});
  Tensors results = returned_tensors(parts[0]);
  for (const Tensor& result : results) data.restore(result);
  return results;
}

// `backward(context, grads, saved, wanted)` returns a gradient for each input.
TensorList run_backward(const Kept& backward, const Context& c) {
  const auto& [context, materializes] = c.value<FunctionState>();
  Tensors grads(c.output_count());
  for (int64_t k = 0; k < c.output_count(); ++k) {
    if (materializes || c.has_grad(k)) grads[k] = c.grad(k);
  }
  Tensors saved;
  for (int64_t n = 0; n < c.saved_count(); ++n) saved.push_back(c.saved(n));

  const IntoPython inside;
  nb::list wanted;
  for (int64_t i = 0; i < c.input_count(); ++i) wanted.append(c.wants(i));
  TensorList results;
  for (Tensor& grad :
       returned_tensors((*backward)(*context, to_python(grads), to_python(saved), wanted))) {
    results.push_back(std::move(grad));
  }
  return results;
}

Tensors apply(std::string_view name, nb::handle forward, nb::handle backward, const Tensors& inputs,
              bool once_differentiable) {
  const CustomOp op(
      name,
      [kept = Kept(forward)](ForwardContext& c, const Tensors& given) {
        return run_forward(kept, c, given);
      },
      [kept = Kept(backward)](const Context& c) { return run_backward(kept, c); },
      {once_differentiable});
  return op.all(inputs);
}

nb::object checkpoint(nb::handle first, nb::handle again, const Tensors& inputs,
                      bool preserve_rng_state) {
  nb::object result;
  const auto run_first = [&] {
    const IntoPython inside;
    result = first();
  };
  detail::run_checkpointed(run_first, on_tensors(again), inputs, preserve_rng_state);
  return result;
}

template <detail::ProductFunction* product>
nb::object product_of(nb::handle function, const Tensors& inputs, const Tensors& v,
                      bool create_graph, bool strict) {
  const auto [outputs, products] = product(on_tensors(function), inputs, v, {create_graph, strict});
  return nb::make_tuple(to_python(outputs), to_python(products));
}

template <detail::MatrixFunction* matrix>
nb::object blocks_of(nb::handle function, const Tensors& inputs, bool create_graph, bool strict) {
  nb::list rows;
  for (const Tensors& row : matrix(on_tensors(function), inputs, {create_graph, strict})) {
    rows.append(to_python(row));
  }
  return rows;
}

}  // namespace

void bind_callbacks(const Table& table) {
  const Table callbacks = table.submodule("_callbacks");
  callbacks.function("add_grad_hook(tensor, hook)",
                     [](In x, nb::handle hook) { return boxed(x.register_hook(as_hook(hook))); });
  callbacks.function("add_leaf_hook(tensor, hook)", [](In x, nb::handle hook) {
    return boxed(x.register_post_accumulate_grad_hook(as_hook(hook)));
  });
  callbacks.function("remove_hook(handle)",
                     [](nb::handle handle) { unboxed<HookHandle>(handle).remove(); });
  callbacks.function("apply(name, forward, backward, inputs, once_differentiable)", apply);
  callbacks.function("checkpoint(first, again, inputs, preserve_rng_state)", checkpoint);

  callbacks.function("vjp(func, inputs, v, create_graph, strict)", product_of<detail::vjp>);
  callbacks.function("jvp(func, inputs, v, create_graph, strict)", product_of<detail::jvp>);
  callbacks.function("hvp(func, inputs, v, create_graph, strict)", product_of<detail::hvp>);
  callbacks.function("vhp(func, inputs, v, create_graph, strict)", product_of<detail::vhp>);
  callbacks.function("jacobian(func, inputs, create_graph, strict)", blocks_of<detail::jacobian>);
  callbacks.function("hessian(func, inputs, create_graph, strict)", blocks_of<detail::hessian>);
}

}  // namespace retape::python
