"""Measures a workload of `./dev bench --compiled` under jax.jit, as measure.cpp does from C++.

usage: with_jax.py WORKLOAD THREADS SECONDS
"""

import os
import statistics
import sys
import time
from typing import Any

import jax
import numpy as np
from from_python import TOLERANCE, times_of
from jax_workloads import WORKLOADS, raw_draws


def digest(result: Any) -> float:
    """As in jobs.h."""
    values = np.asarray(result, np.float64).ravel()
    is_odd = raw_draws(np.random.RandomState(5489), values.size - 1) % 2
    return float(values[0] + (values[1:] * (1.0 - 2 * is_odd)).sum())


def measure(workload: str, threads: int, budget: float) -> None:
    # XLA starts a thread for each core that it may use.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    jax.config.update("jax_platforms", "cpu")
    # Each result is waited for, so handing the call to another thread would only cost time.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    function, state, data = WORKLOADS[workload]()
    state, data = jax.device_put((state, data))
    compiled = jax.jit(function, donate_argnums=0)

    def step() -> Any:
        nonlocal state
        state, result = compiled(state, *data)
        return result.block_until_ready()

    start = time.perf_counter()
    step()
    first = time.perf_counter() - start
    check = digest([step() for _ in range(9)][-1])
    times_of(step, budget / 5)
    times = times_of(step, budget)
    # The fields of measurement.h.
    mean = statistics.mean(times)
    print(statistics.median(times), 0, check, TOLERANCE, mean, 0, 0, 0, 0, 0, first)


if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[1] not in WORKLOADS:
        sys.exit(__doc__)
    measure(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))
