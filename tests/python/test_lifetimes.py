import contextlib
import gc
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest

import retape as rt

HOLDERS = {
    "view": lambda x: x[1:],
    "array": lambda x: x.numpy(),
    "dlpack array": np.from_dlpack,
    "unused capsule": lambda x: x.__dlpack__(max_version=(1, 0)),
    "unused legacy capsule": rt.to_dlpack,
    "tape": lambda x: (x * rt.ones(3, requires_grad=True)).grad_fn,
}


@pytest.mark.parametrize("share", [rt.from_numpy, rt.from_dlpack])
@pytest.mark.parametrize("holder", HOLDERS)
def test_an_array_lives_exactly_as_long_as_something_shows_it(share, holder):
    array = np.ones(3, "f")
    alive = weakref.ref(array)
    held = HOLDERS[holder](share(array))
    del array
    assert alive() is not None
    del held
    assert alive() is None


def test_an_array_keeps_memory_that_its_tensor_gives_up():
    x = rt.ones(100)
    array = x.numpy()
    x.data = rt.zeros(1)
    reuse = [rt.zeros(100) for _ in range(10)]
    assert array.sum() == 100 and len(reuse) == 10


def test_backward_lets_go_of_an_array_without_the_gil():
    array = np.ones(3, "f")
    alive = weakref.ref(array)
    loss = (rt.from_numpy(array) * rt.ones(3, requires_grad=True)).sum()
    del array
    loss.backward()
    assert alive() is None


def test_a_cycle_through_an_attribute_is_collected():
    x = rt.ones(1)
    x.itself = x
    alive = weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None


def test_each_tensor_has_one_object_among_many():
    leaves = [rt.ones(1) for _ in range(5000)]
    grads = [rt.ones(1) for _ in leaves]
    for leaf, grad in zip(leaves, grads, strict=True):
        leaf.grad = grad
    del leaves[::2], grads[::2]
    assert all(leaf.grad is grad for leaf, grad in zip(leaves, grads, strict=True))


def test_a_dying_object_is_not_handed_out_again():
    x = rt.ones(1)
    x.grad = rt.full((1,), 2.0)
    seen = []
    dead = weakref.ref(x.grad, lambda _: seen.append(x.grad))
    assert dead() is None and seen[0].item() == 2 and x.grad is seen[0]


def test_calls_leak_nothing():
    x, array, sizes = rt.ones(2, 3, requires_grad=True), np.arange(2), [2, 3]

    def work():
        x.max(dim=1).values.sum().backward()
        x[array, None, 1:].view(2, 2).tolist(), x.shape[1:], x.device, x.stride(), x.unbind()
        rt.zeros(sizes), rt.tensor([array, array]), (x * 2).grad_fn.next_functions
        rt.from_dlpack(x.detach()).numpy(), rt.as_tensor(array[::-1])
        for mistake in (lambda: x.view(sizes, 1), lambda: x @ x, lambda: x[array, 9]):
            with contextlib.suppress(TypeError, RuntimeError):
                mistake()

    def census(rounds):
        for _ in range(rounds):
            work()
        gc.collect()
        # The interpreter's attribute cache holds on to thousands of the names that it has seen.
        getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()
        return [*map(sys.getrefcount, (x, array, sizes))], sys.getallocatedblocks()

    references, blocks = census(200)
    later_references, later_blocks = census(2000)
    assert later_references == references
    assert later_blocks - blocks < 200


def other_threads_run_during(call, attempts):
    """Needs a switch interval so long that only a release of the GIL lets another thread run."""
    gate, ran = threading.Lock(), []
    gate.acquire()
    thread = threading.Thread(target=lambda: ran.append(gate.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread.start()
        gate.release()
        for _ in range(attempts):
            call()
            if ran:
                return True
        return False
    finally:
        sys.setswitchinterval(interval)
        thread.join()


BIG, COLUMN, SMALL = rt.ones(512, 512), rt.ones(512, 1), rt.ones(4, requires_grad=True)


@pytest.mark.parametrize(
    "call",
    [
        lambda: BIG @ BIG,
        lambda: COLUMN + COLUMN.T,
        lambda: BIG[[0, 1]],
        lambda: rt.randn(512, 512),
        lambda: rt.tensor(BIG),
        lambda: SMALL.sum().backward(),
    ],
)
def test_long_work_releases_the_gil(call):
    assert other_threads_run_during(call, attempts=1_000_000)


def test_quick_work_keeps_the_gil():
    def quick():
        SMALL * SMALL, BIG.shape, len(BIG), BIG.grad, BIG[0, 1:], BIG.view(-1), BIG.T

    assert not other_threads_run_during(quick, attempts=20_000)


def test_threads_share_a_leaf_but_not_a_grad_mode():
    w = rt.ones(200, 200, requires_grad=True)

    def train():
        for _ in range(50):
            (w * 2).sum().backward()

    with rt.no_grad():
        threads = [threading.Thread(target=train) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert (w.grad == 400).all()


def test_exit_is_quiet_with_tensors_alive_and_a_daemon_at_work():
    program = """
import threading, numpy, retape
kept = retape.from_numpy(numpy.ones(3)), retape.ones(3).numpy(), retape.to_dlpack(retape.ones(3))
started = threading.Event()
def work():
    x = retape.ones(1 << 14)
    while True:
        started.set()
        x.add_(1)
threading.Thread(target=work, daemon=True).start()
started.wait()
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    "link", ["rt.from_dlpack(y)", "rt.from_numpy(y.numpy())", "rt.from_numpy(np.from_dlpack(y))"]
)
def test_a_long_chain_of_borrowed_memory_is_freed(link):
    program = f"""
import weakref, numpy as np, retape as rt
array = np.ones(3)
y, array = rt.from_numpy(array), weakref.ref(array)
for _ in range(200_000):
    y = {link}
assert array() is not None
del y
assert array() is None
"""
    subprocess.run([sys.executable, "-c", program], check=True)
