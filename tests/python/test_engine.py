import contextlib
import gc
import json
import threading
import weakref

import pytest

import retape
from retape.autograd import Function, functional
from retape.autograd.function import once_differentiable
from retape.errors import AutogradError
from retape.utils.checkpoint import checkpoint


def pair():
    return retape.tensor([1.0, 2.0], dtype=retape.float64, requires_grad=True)


def test_hooks_retain_grad_and_inputs():
    x, other = pair(), pair()
    y = x * other
    y.retain_grad()
    seen = []
    with y.register_hook(lambda grad: grad * 10):
        x.register_post_accumulate_grad_hook(seen.append)
        y.sum().backward(retain_graph=True, inputs=x)
    y.sum().backward(inputs=[x])
    assert y.grad.tolist() == [11, 11]
    assert x.grad.tolist() == [11, 22]
    assert other.grad is None
    assert [leaf is x for leaf in seen] == [True, True]


def test_an_exception_in_a_hook_keeps_its_type():
    x = pair()
    with x.register_hook(lambda grad: 1 / 0), pytest.raises(ZeroDivisionError):
        x.sum().backward()
    with x.register_hook(lambda grad: 3), pytest.raises(TypeError, match="a tensor or None"):
        x.sum().backward()
    assert retape.is_grad_enabled()


def test_threads_run_python_hooks_side_by_side():
    x = pair()
    x.register_hook(lambda grad: grad * 2)

    def work():
        for _ in range(200):
            Scale.apply(x, 3)[0].sum().backward()

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert x.grad.tolist() == [4800, 4800]


def test_inference_mode():
    @retape.inference_mode
    def double(x):
        with retape.enable_grad():
            return x * 2

    y = double(pair())
    assert y.is_inference()
    assert not y.requires_grad
    assert not retape.is_inference_mode_enabled()
    with pytest.raises(AutogradError, match="inference mode"):
        y * pair()


class Scale(Function):
    @staticmethod
    def forward(ctx, x, factor):
        ctx.factor = factor
        sign = x.sign()
        ctx.mark_non_differentiable(sign)
        return x * factor, "text", sign

    @staticmethod
    def backward(ctx, grad, for_text, for_sign):
        assert ctx.needs_input_grad == (True, False)
        assert for_text is None
        assert for_sign.tolist() == [0, 0]
        return grad * ctx.factor, None


class ExpInPlace(Function):
    @staticmethod
    def forward(x):
        return x.exp_()

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.mark_dirty(*inputs)
        ctx.save_for_backward(output, None)

    @staticmethod
    def backward(ctx, grad):
        result, nothing = ctx.saved_tensors
        assert nothing is None
        return grad * result


def test_a_function_takes_and_returns_plain_values():
    x = pair()
    y, text, sign = Scale.apply(x, 3)
    y.sum().backward()
    assert (text, sign.requires_grad, x.grad.tolist()) == ("text", False, [3, 3])
    assert "Scale" in y.grad_fn.name()


def test_a_function_in_place_has_second_derivatives():
    x = pair().clone()
    assert ExpInPlace.apply(x) is x
    assert retape.autograd.gradgradcheck(lambda t: ExpInPlace.apply(t.clone()), pair())


def function_with(backward):
    forward = staticmethod(lambda ctx, x, number: x.clone())
    return type("Odd", (Function,), {"forward": forward, "backward": staticmethod(backward)})


@pytest.mark.parametrize(
    ("backward", "message"),
    [
        (lambda ctx, g: g, "Odd: its backward gave 1 gradients for 2 inputs"),
        (lambda ctx, g: (g, g), "Odd: for input 1 its backward must give None"),
        (lambda ctx, g: (1.0, None), "Odd: for input 0 its backward must give a tensor"),
        (lambda ctx, g: (retape.ones(3), None), "Odd: its backward gave a gradient of shape"),
        (once_differentiable(lambda ctx, g: (g, None)), "Odd: this op is differentiable only once"),
    ],
)
def test_a_faulty_backward_is_named(backward, message):
    x = pair()
    with pytest.raises(AutogradError, match=message):
        retape.autograd.grad(function_with(backward).apply(x, 2).sum(), x, create_graph=True)


def test_a_function_leaves_no_cycle():
    gc.disable()
    try:
        x = pair().clone()
        watched = weakref.ref(x)
        contexts = []

        class Keep(Function):
            @staticmethod
            def forward(ctx, t):
                contexts.append(weakref.ref(ctx))
                result = t.exp()
                ctx.save_for_backward(t, result)
                return result

        y = Keep.apply(x)
        assert contexts[0]() is not None
        del x, y
        assert watched() is None
        assert contexts[0]() is None
    finally:
        gc.enable()


def test_checkpoint_replays_random_numbers():
    x = pair()

    def block(scale, t, *, shift):
        return {"out": (t * retape.rand_like(t) * scale + shift).sin()}

    def gradient(run):
        retape.manual_seed(3)
        return retape.autograd.grad(run()["out"].sum(), x)[0].tolist()

    plain = gradient(lambda: block(2, x, shift=1))
    assert gradient(lambda: checkpoint(block, 2, x, shift=1, use_reentrant=False)) == plain
    assert gradient(lambda: checkpoint(block, 2, x, shift=1, preserve_rng_state=False)) != plain


def test_saved_tensors_hooks():
    x = pair()
    with retape.autograd.graph.saved_tensors_hooks(
        lambda t: t.tolist(), lambda values: 10 * x.new_tensor(values)
    ):
        y = (x * x).sum()
    y.backward()
    assert x.grad.tolist() == [20, 40]


def test_functional_keeps_the_forms_of_inputs_and_outputs():
    x = pair()
    assert functional.jacobian(lambda t: t * t, x).tolist() == [[2, 0], [0, 4]]
    by_a, by_b = functional.jacobian(lambda a, b: a.dot(b * 2), (x, x))
    assert by_a.tolist() == by_b.tolist() == [2, 4]
    outputs, (first, second) = functional.jvp(lambda t: (t * t, t.sum()), x, retape.ones_like(x))
    assert (len(outputs), first.tolist(), second.item()) == (2, [2, 4], 2)
    assert functional.hessian(lambda t: t.prod(), x).tolist() == [[0, 1], [1, 0]]
    assert functional.hvp(lambda t: t.prod(), x, x)[1].tolist() == [2, 1]
    assert functional.vjp(lambda t: t.prod(), x)[1].tolist() == [2, 1]


def test_anomaly_mode_gives_the_line_of_the_forward():
    x = retape.zeros(1, requires_grad=True)
    with retape.autograd.detect_anomaly(), pytest.raises(AutogradError) as caught:
        root = x.sqrt()  # the culprit
        (root * 0).backward()
    assert "sqrt: its backward made NaN" in str(caught.value)
    assert str(caught.value).endswith("root = x.sqrt()  # the culprit")
    assert not retape.is_anomaly_enabled()


def test_contexts_may_end_out_of_order():
    x = retape.ones(2, 2)
    with retape.autocast("cpu"):
        retape.autograd.set_detect_anomaly(True)
        assert (x @ x).dtype is retape.bfloat16
        assert retape.is_autocast_enabled("cpu")
    assert (x @ x).dtype is retape.float32
    retape.autograd.set_detect_anomaly(False)
    assert not retape.is_anomaly_enabled()


def test_the_profiler_writes_a_table_and_a_trace(tmp_path):
    with retape.profiler.profile() as profile, retape.profiler.record_function('a "step"\n'):
        pair().sin().sum().backward()
    rows = {row.op: (row.forward_calls, row.backward_calls) for row in profile.key_averages()}
    assert rows["sin"] == (1, 1)
    assert "backward ms" in profile.key_averages().table(row_limit=-1)
    profile.export_chrome_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {"sin", "sin backward", 'a "step"\n'} <= {event["name"] for event in events}


def test_a_trace_takes_the_place_of_an_older_one_without_writing_into_it(tmp_path):
    path = tmp_path / "trace.json"
    path.write_text("old")
    with retape.profiler.profile() as profile:
        pass
    with path.open() as old:
        profile.export_chrome_trace(path)
        assert old.read() == "old"
    assert json.loads(path.read_text()) == {"traceEvents": []}
    with pytest.raises(OSError, match="No such file"):
        profile.export_chrome_trace(tmp_path / "absent" / "trace.json")


def test_a_tape_is_drawn():
    x = pair()
    assert r'label="x\n(2,) float64"' in retape.autograd.to_dot(x.sin(), {"x": x})


def test_a_context_does_not_end_under_the_op_that_it_watches():
    def backward(ctx, grad):
        retape.autograd.set_detect_anomaly(False)

    def hook(grad):
        retape.autograd.set_detect_anomaly(True)

    y = function_with(backward).apply(pair(), 2)
    y.register_hook(hook)
    with pytest.raises(ValueError, match="cannot end inside"):
        y.sum().backward()
    retape.autograd.set_detect_anomaly(False)
    assert not retape.is_anomaly_enabled()


def test_a_result_can_be_dropped_while_its_checkpoint_runs_again():
    results = []

    def block(t):
        if results:
            dropper = threading.Thread(target=results.pop)
            dropper.start()
            dropper.join()
        return t.sin(), t.cos()

    x = pair()
    results.extend(checkpoint(block, x))
    results[0].sum().backward()
    assert len(results) == 1
    assert x.grad.tolist() == x.cos().tolist()


def test_autocast_reaches_into_a_function():
    class Gram(Function):
        @staticmethod
        @retape.amp.custom_fwd(device_type="cpu")
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x @ x.T

        @staticmethod
        @retape.amp.custom_bwd(device_type="cpu")
        def backward(ctx, grad):
            return (grad + grad.T) @ ctx.saved_tensors[0]

    class Wide(Function):
        @staticmethod
        @retape.amp.custom_fwd(device_type="cpu", cast_inputs=retape.float32)
        def forward(ctx, x):
            return x @ x

    x = retape.ones(2, 2, requires_grad=True)
    with retape.autocast("cpu"):
        y = Gram.apply(x)
        assert (y.dtype, Wide.apply(y).dtype) == (retape.bfloat16, retape.float32)
    y.sum().backward()
    assert x.grad.tolist() == [[4, 4], [4, 4]]


def running(forward):
    """A Function of one tensor, whose backward is that of the identity."""
    methods = {"forward": staticmethod(forward), "backward": staticmethod(lambda ctx, grad: grad)}
    return type("Custom", (Function,), methods).apply


def test_a_forward_fills_a_table_through_data():
    class Put(Function):
        @staticmethod
        def forward(ctx, stages, stage, position):
            stages.data[position] = stage
            ctx.position = position
            return stages

        @staticmethod
        def backward(ctx, grad):
            return grad, grad[ctx.position], None

    x = retape.tensor(2.0, requires_grad=True)
    powers = Put.apply(retape.zeros(3), x, 0)
    for n in 1, 2:
        powers = Put.apply(powers, powers[n - 1] * x, n)
    powers.sum().backward()
    assert powers.tolist() == [2, 4, 8] and x.grad == 1 + 4 + 12


@pytest.mark.parametrize("way", ["outside", "kept", "returned", "assigned", "saved", "raised"])
def test_a_write_through_data_counts_once_the_forward_is_over(way):
    x, factor, kept = retape.ones(2, requires_grad=True), retape.ones(2), []
    loss = (x * factor).sum()

    def forward(ctx, x):
        kept.append(factor.data.data)
        if way == "assigned":
            factor.data += 0
        if way == "raised":
            raise KeyError
        ctx.save_for_backward(factor.data[:])
        return factor.data[:] if way == "returned" else x.clone()

    with pytest.raises(KeyError) if way == "raised" else contextlib.nullcontext():
        result = running(forward)(x)
    if way == "saved":
        loss = running(forward)(x).sum()
    written = kept[0] if way == "kept" else result.detach() if way == "returned" else factor.data
    written.mul_(2)
    with pytest.raises(AutogradError, match="changed in place by mul"):
        loss.backward()


def test_reading_data_in_a_forward_hides_no_other_write():
    with pytest.raises(AutogradError, match="did not mark it dirty"):
        running(lambda ctx, x: x.add_(x.data.max()).clone())(retape.ones(2, requires_grad=True) * 1)


def test_a_long_forward_frees_the_tensors_whose_data_it_has_read():
    numpy = pytest.importorskip("numpy")

    def forward(ctx, x):
        arrays = []
        for _ in range(100):
            array = numpy.ones(1)
            arrays.append(weakref.ref(array))
            assert retape.from_numpy(array).data == 1
        assert sum(array() is not None for array in arrays) <= 2
        return x.clone()

    running(forward)(retape.ones(1))


def test_a_checkpoint_counts_its_batch_once():
    norm = retape.nn.BatchNorm1d(1, momentum=None)
    for batch in [[1.0], [3.0]], [[5.0], [7.0]]:
        checkpoint(norm, retape.tensor(batch)).square().sum().backward()
    assert norm.running_mean == 4 and norm.num_batches_tracked == 2
