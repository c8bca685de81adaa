"""Measures a workload from Python, as measure.cpp does from C++.

usage: from_python.py retape|torch WORKLOAD THREADS SECONDS
"""

import importlib
import itertools
import math
import random
import resource
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

Step = Callable[[], Any]
TOLERANCE = 1e-3


def uniform(torch: Any, *shape: int, bound: float = 1) -> Any:
    """From Python's generator, so that both libraries start from the same numbers."""
    values = [random.uniform(-bound, bound) for _ in range(math.prod(shape))]
    return torch.tensor(values).view(shape)


def small_chain(torch: Any) -> Step:
    start, b = uniform(torch, 16), uniform(torch, 16).requires_grad_()

    def step() -> Any:
        x = start
        for _ in range(100):
            x = torch.tanh(x * b + b)
        x.sum().backward()
        return b.grad

    return step


def mlp(torch: Any, widths: list[int], activation: Any) -> Any:
    layers = [torch.nn.Linear(*pair) for pair in itertools.pairwise(widths)]
    net = torch.nn.Sequential(*[each for layer in layers for each in (layer, activation())][:-1])
    with torch.no_grad():
        for parameter in net.parameters():
            parameter.copy_(uniform(torch, *parameter.shape, bound=0.2))
    return net


def small_mlp(torch: Any) -> Step:
    nn = torch.nn
    net = mlp(torch, [16, 64, 64, 4], nn.ReLU)
    adam = torch.optim.Adam(net.parameters(), fused=True)
    x, y = uniform(torch, 32, 16), torch.tensor([random.randrange(4) for _ in range(32)])

    def step() -> Any:
        adam.zero_grad()
        loss = nn.functional.cross_entropy(net(x), y)
        loss.backward()
        adam.step()
        return loss

    return step


def per_sample(torch: Any) -> Step:
    """The gradient of small.mlp's net for each of 256 samples."""
    net = mlp(torch, [16, 64, 64, 4], torch.nn.ReLU)
    parameters = {name: parameter.detach() for name, parameter in net.named_parameters()}
    x, y = uniform(torch, 256, 16), torch.tensor([random.randrange(4) for _ in range(256)])

    def loss(state: Any, sample: Any, label: Any) -> Any:
        scores = torch.func.functional_call(net, state, (sample.unsqueeze(0),))
        return torch.nn.functional.cross_entropy(scores, label.unsqueeze(0))

    gradients = torch.func.vmap(torch.func.grad(loss), in_dims=(None, 0, 0))
    return lambda: gradients(parameters, x, y)["0.weight"]


def laplacian(torch: Any) -> Step:
    """The trace of the Hessian of step.pinn's net at 2,000 points, without a history."""
    net = mlp(torch, [2, 32, 32, 32, 1], torch.nn.Tanh).requires_grad_(False)
    points = uniform(torch, 2000, 2)
    hessians = torch.func.vmap(torch.func.hessian(lambda point: net(point)[0]))
    return lambda: hessians(points).diagonal(0, 1, 2).sum(1)


WORKLOADS = {
    "small.chain": small_chain,
    "small.mlp": small_mlp,
    "per_sample": per_sample,
    "laplacian": laplacian,
}


def tenth_result(step: Step) -> float:
    for _ in range(9):
        step()
    return float(step().detach().sum())


def times_of(step: Step, budget: float) -> list[float]:
    times: list[float] = []
    end = time.perf_counter() + budget
    while (start := time.perf_counter()) < end or len(times) < 5:
        step()
        times.append(time.perf_counter() - start)
    return times


def measure(library: str, workload: str, threads: int, budget: float) -> None:
    torch = importlib.import_module(library)
    warnings.simplefilter("ignore", FutureWarning)  # torch.func uses a deprecated part of PyTorch
    torch.set_num_threads(threads)
    idle = resource.getrusage(resource.RUSAGE_SELF)
    random.seed(0)
    step = WORKLOADS[workload](torch)
    check = tenth_result(step)
    times_of(step, budget / 5)
    warm = resource.getrusage(resource.RUSAGE_SELF)
    times = times_of(step, budget)
    done = resource.getrusage(resource.RUSAGE_SELF)
    memory = 1024 * (done.ru_maxrss - idle.ru_maxrss)
    faults = (done.ru_minflt - warm.ru_minflt) / len(times)
    # The fields of measurement.h.
    mean = statistics.mean(times)
    print(statistics.median(times), 0, check, TOLERANCE, mean, memory, faults, 0, 0, 0, 0)


if __name__ == "__main__":
    if len(sys.argv) != 5 or sys.argv[2] not in WORKLOADS:
        sys.exit(__doc__)
    measure(sys.argv[1], sys.argv[2], int(sys.argv[3]), float(sys.argv[4]))
