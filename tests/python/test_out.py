"""The keyword out."""

import pytest

import retape as rt


def test_the_result_lands_in_out():
    x = rt.arange(4.0)
    assert rt.add(x.flip(0), x, out=x) is x and x.tolist() == [3] * 4
    table = rt.zeros(2, 4, dtype=rt.float64)
    rt.neg(x, out=table[1])
    assert table.tolist() == [[0] * 4, [-3] * 4]
    values, indices = rt.empty(0), rt.empty(0, dtype=rt.int64)
    result = rt.max(rt.tensor([[1.0, 5.0]]), 1, out=(values, indices))
    assert result.values is values and (values.tolist(), indices.tolist()) == ([5], [1])


def test_factories_and_sums_compute_in_the_dtype_of_out():
    wide = rt.empty(0, dtype=rt.float64)
    assert rt.full((1,), 0.1, out=wide).item() == 0.1
    assert rt.sum(rt.tensor([[1e8, 1.0]]), 1, out=wide).item() == 1e8 + 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda out: rt.ones(3, out=out), "only an empty out"),
        (lambda out: rt.sin(rt.ones(2, dtype=rt.complex64), out=out), "the result is"),
        (lambda out: rt.sin(rt.ones(2, requires_grad=True), out=out), "no derivative"),
        (lambda out: rt.sort(rt.ones(2), out=out), "one tensor for each"),
        (lambda out: rt.sort(rt.ones(2), out=(out, rt.empty(3))), "only an empty out"),
    ],
)
def test_a_refused_call_leaves_out_as_it_was(call, message):
    out = rt.zeros(2)
    with pytest.raises((RuntimeError, TypeError), match=message):
        call(out)
    assert out.tolist() == [0, 0]


def test_a_compiled_function_writes_to_out_at_each_call():
    double = rt.compile(lambda x, out: rt.mul(x, 2, out=out) + 1)
    for step in range(6):
        for out in (rt.zeros(2), rt.empty(0)):
            assert double(rt.full((2,), float(step)), out).tolist() == [2 * step + 1] * 2
            assert out.tolist() == [2 * step] * 2
