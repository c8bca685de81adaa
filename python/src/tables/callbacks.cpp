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

TensorList returned_list(nb::handle tensors) {
  TensorList list;
  for (Tensor& tensor : returned_tensors(tensors)) list.push_back(std::move(tensor));
  return list;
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
  return returned_list((*backward)(*context, to_python(grads), to_python(saved), wanted));
}

// `rule(tangents, outputs)` returns a tangent for each result.
TensorList run_tangent_rule(const Kept& rule, const TangentContext& t) {
  Tensors tangents;
  for (int64_t i = 0; i < t.input_count(); ++i) tangents.push_back(t.has(i) ? t.of(i) : Tensor());
  Tensors outputs;
  for (int64_t k = 0; k < t.output_count(); ++k) outputs.push_back(t.output(k));
  const IntoPython inside;
  return returned_list((*rule)(to_python(tangents), to_python(outputs)));
}

// `rule(size, inputs, is_batched)` returns results with the samples along dim 0.
TensorList run_batching_rule(const Kept& rule, const BatchContext& b) {
  const IntoPython inside;
  Tensors inputs;
  nb::list is_batched;
  for (int64_t i = 0; i < b.input_count(); ++i) {
    inputs.push_back(b.input(i));
    is_batched.append(b.is_batched(i));
  }
  return returned_list((*rule)(b.size(), to_python(inputs), is_batched));
}

Tensors apply(std::string_view name, nb::handle forward, nb::handle backward, const Tensors& inputs,
              bool once_differentiable, nb::handle jvp, nb::handle vmap) {
  CustomOpOptions options{once_differentiable};
  if (!jvp.is_none()) {
    options.tangent = [kept = Kept(jvp)](const TangentContext& t) {
      return run_tangent_rule(kept, t);
    };
  }
  if (!vmap.is_none()) {
    options.batch = [kept = Kept(vmap)](const BatchContext& b) {
      return run_batching_rule(kept, b);
    };
  }
  const CustomOp op(
      name,
      [kept = Kept(forward)](ForwardContext& c, const Tensors& given) {
        return run_forward(kept, c, given);
      },
      [kept = Kept(backward)](const Context& c) { return run_backward(kept, c); }, options);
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
nb::object blocks_of(nb::handle function, const Tensors& inputs, bool create_graph, bool strict,
                     bool vectorize) {
  nb::list rows;
  for (const Tensors& row :
       matrix(on_tensors(function), inputs, {create_graph, strict, vectorize})) {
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
  callbacks.function("apply(name, forward, backward, inputs, once_differentiable, jvp, vmap)",
                     apply);
  callbacks.function("checkpoint(first, again, inputs, preserve_rng_state)", checkpoint);

  callbacks.function("vjp(func, inputs, v, create_graph, strict)", product_of<detail::vjp>);
  callbacks.function("jvp(func, inputs, v, create_graph, strict)", product_of<detail::jvp>);
  callbacks.function("hvp(func, inputs, v, create_graph, strict)", product_of<detail::hvp>);
  callbacks.function("vhp(func, inputs, v, create_graph, strict)", product_of<detail::vhp>);
  callbacks.function("jacobian(func, inputs, create_graph, strict, vectorize)",
                     blocks_of<detail::jacobian>);
  callbacks.function("hessian(func, inputs, create_graph, strict, vectorize)",
                     blocks_of<detail::hessian>);
}

}  // namespace retape::python
