"""What the tests of retape.compile share."""

import retape as rt

X = rt.tensor([0.5, -1.0, 2.0])


def same(a, b):
    if isinstance(a, rt.Tensor):
        return a.dtype == b.dtype and a.requires_grad == b.requires_grad and rt.equal(a, b)
    if type(a) is not type(b):
        return False
    if isinstance(a, dict):
        return same(list(a.items()), list(b.items()))
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    return a == b


def replays(compiled, function, *args, **kwargs):
    """Checks that six calls give what `function` does, and that some of them were replays."""
    before = compiled.report().replayed_calls
    for _ in range(6):
        assert same(compiled(*args, **kwargs), function(*args, **kwargs))
    assert compiled.report().replayed_calls > before, str(compiled.report())


def follows(function, *changes, args=(X,)):
    """Each change alters the result of a function that has no effects, and replays follow it."""
    compiled = rt.compile(function, check_every=0)
    replays(compiled, function, *args)
    for change in changes:
        before = function(*args)
        change()
        assert not same(function(*args), before)
        replays(compiled, function, *args)


def why_eager(function, *args, calls=20):
    """The reasons of a function that is never replayed."""
    compiled = rt.compile(function)
    for _ in range(calls):
        compiled(*args)
    report = compiled.report()
    assert report.replayed_calls == 0
    assert report.recorded_calls + report.eager_calls == calls
    return "\n".join(each.reason for each in report.reasons)
