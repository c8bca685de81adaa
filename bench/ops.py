"""Times every registered op and its backward beside PyTorch, and prints the slowest first.

It fails if the two libraries' results or gradients differ.
"""

import argparse
import importlib
import math
import multiprocessing
import os
import signal
import statistics
import sys
import time
import zlib
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np
from op_cases import CASES, DIFFERENTIABLE, INPUTS, RANDOM

TOLERANCE = 1e-3
RANDOM_TOLERANCE = 0.1


def array(expression: str, seed: str) -> Any:
    """Evaluates an entry of `INPUTS`, to the same numbers in every process."""
    generator = np.random.default_rng(zlib.crc32(seed.encode()))

    def with_spectrum(side: int) -> Any:
        # Eigenvalues that lie apart make the eigenvectors comparable. The basis is of sines.
        steps = np.arange(1, side + 1)
        basis = np.sin(np.pi * np.outer(steps, steps) / (side + 1)) * np.sqrt(2 / (side + 1))
        values = generator.permutation(np.linspace(1, 100, side))
        return np.einsum("ik,jk", basis * values, basis).astype("f")

    helpers = {
        "np": np,
        "normal": lambda *shape: generator.standard_normal(shape, np.float32),
        "uniform": lambda low, high, *shape: np.float32(generator.uniform(low, high, shape)),
        "integers": lambda high, *shape: generator.integers(high, size=shape),
        "permutation": lambda count: generator.permutation(count).astype("f"),
        "with_spectrum": with_spectrum,
    }
    return eval(expression, helpers)


def step_of(case: str, t: Any) -> Callable[[], list[Any]]:
    """A function that gives the case's results, and then the gradients of its inputs."""
    code = compile(CASES[case], case, "eval")
    names = {"t": t, "F": t.nn.functional, "L": t.linalg}
    for name in INPUTS.keys() & code.co_names:
        names[name] = t.tensor(array(INPUTS[name], name), requires_grad=name in DIFFERENTIABLE)
    leaves = [names[name] for name in code.co_names if name in DIFFERENTIABLE]

    def forward() -> list[Any]:
        results = eval(code, names)
        return [results] if isinstance(results, t.Tensor) else list(results)

    seeds = {
        place: t.tensor(array(f"uniform(0.5, 1.5, *{tuple(result.shape)})", case)).to(result.dtype)
        for place, result in enumerate(forward())
        if result.requires_grad
    }

    def step() -> list[Any]:
        results = forward()
        if seeds:
            outputs = [results[place] for place in seeds]
            results += t.autograd.grad(outputs, leaves, list(seeds.values()))
        return results

    return step


def best_time(step: Callable[[], Any], budget: float) -> float:
    best = math.inf
    end = time.perf_counter() + budget
    while (start := time.perf_counter()) < end or best == math.inf:
        step()
        best = min(best, time.perf_counter() - start)
    return best


def serve(library: str, threads: int, parent: Connection) -> None:
    """Answers a case's name with its results, and a time with that case's best within it."""
    t = importlib.import_module(library)
    t.set_num_threads(threads)
    while True:
        request = parent.recv()
        if isinstance(request, str):
            step = step_of(request, t)
            parent.send([each.detach().clone().numpy() for each in step()])
        else:
            parent.send(best_time(step, request))


class Library:
    """A library in its own process, which is stopped between requests since idle threads spin."""

    def __init__(self, name: str, threads: int) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(name, threads, theirs))
        self.process.start()
        theirs.close()

    def ask(self, request: str | float) -> Any:
        assert self.process.pid is not None
        os.kill(self.process.pid, signal.SIGCONT)
        self.pipe.send(request)
        answer = self.pipe.recv()
        os.kill(self.process.pid, signal.SIGSTOP)
        return answer


def norm(values: Any) -> float:
    """Without NumPy's BLAS, whose threads would spin beside those that are timed."""
    return math.sqrt(np.square(np.abs(values), dtype=float).sum())


def agree(case: str, ours: Any, theirs: Any) -> bool:
    if ours.shape != theirs.shape or ours.dtype != theirs.dtype:
        return False
    if case in RANDOM:
        return abs(norm(ours) - norm(theirs)) <= RANDOM_TOLERANCE * norm(theirs)
    if ours.dtype.kind in "bi":
        return bool(np.array_equal(ours, theirs))
    return norm(ours - theirs) <= TOLERANCE * norm(theirs)


class Row(NamedTuple):
    times_faster: float
    case: str
    ours: float
    theirs: float
    agrees: bool


def measure(case: str, libraries: list[Library], options: argparse.Namespace) -> Row:
    ours, theirs = (library.ask(case) for library in libraries)
    agrees = len(ours) == len(theirs) and all(map(agree, [case] * len(ours), ours, theirs))
    rounds = [[each.ask(options.seconds) for each in libraries] for _ in range(options.rounds)]
    our_time, their_time = map(min, zip(*rounds, strict=True))
    return Row(their_time / our_time, case, our_time, their_time, agrees)


def print_table(rows: list[Row], markdown: bool) -> None:
    line = "| {} | {} | {} | {} |" if markdown else "{:<34}{:>12}{:>12}{:>14}"
    print(line.format("Op with its backward", "retape", "PyTorch", "Times faster"))
    if markdown:
        print("|---|--:|--:|--:|")
    for row in rows:
        times = (f"{seconds * 1e6:,.0f} µs" for seconds in (row.ours, row.theirs))
        print(line.format(row.case, *times, f"{row.times_faster:.2f}"))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("./dev bench --ops", description=__doc__)
    add = parser.add_argument
    add("filters", nargs="*", metavar="FILTER", help="runs the cases whose names contain one")
    add("--threads", type=int, default=2, metavar="N", help="threads for each library")
    add("--rounds", type=int, default=5, metavar="N", help="measurements with each library")
    add("--seconds", type=float, default=0.015, metavar="S", help="length of one measurement")
    add("--rows", type=int, default=20, metavar="N", help="how many of the slowest to print")
    add("--markdown", action="store_true", help="prints the table as Markdown")
    options = parser.parse_intermixed_args()
    if min(options.threads, options.rounds, options.seconds, options.rows) <= 0:
        parser.error("--threads, --rounds, --seconds and --rows take numbers above 0")
    options.cases = [case for case in CASES if any(f in case for f in options.filters or [""])]
    if not options.cases:
        parser.error("no case's name contains one of the filters")
    return options


def main() -> None:
    options = parse_options()
    libraries = [Library(name, options.threads) for name in ("retape", "torch")]
    try:
        rows = sorted(measure(case, libraries, options) for case in options.cases)
    finally:
        for library in libraries:
            library.process.kill()
    print_table(rows[: options.rows], options.markdown)
    ratios = [row.times_faster for row in rows]
    print(
        f"\n{sum(ratio < 0.9 for ratio in ratios)} of {len(rows)} cases are under 0.9, and the"
        f" geometric mean is {statistics.geometric_mean(ratios):.2f}."
    )
    if differing := [row.case for row in rows if not row.agrees]:
        sys.exit(f"The libraries' results differ in: {' '.join(differing)}")


if __name__ == "__main__":
    main()
