"""Jobs as in growth.cpp, with the same arguments, whose work is on Python's own classes."""

import functools
import io
import sys
import time
from collections.abc import Callable
from typing import Any

import retape


def group_for_each_parameter(count: int) -> None:
    parameters = [retape.ones(4, requires_grad=True) for _ in range(count)]
    for parameter in parameters:
        parameter.grad = retape.ones(4)
    adam = retape.optim.Adam([{"params": [parameter]} for parameter in parameters])
    schedule = retape.optim.lr_scheduler.StepLR(adam, 1)
    adam.step()
    schedule.step()
    adam.load_state_dict(adam.state_dict())


def index_parameter_list(count: int) -> None:
    parameters = retape.nn.ParameterList()
    for i in range(count):
        parameters.append(retape.nn.Parameter(retape.ones(1)))
        parameters[i].sum()


def index_module_list(count: int) -> None:
    layers = retape.nn.ModuleList()
    for i in range(count):
        layers.append(retape.nn.ReLU())
        layers[i](retape.ones(1))


def first_batch(count: int) -> None:
    samples = retape.utils.data.TensorDataset(retape.zeros(1).expand(count))
    next(iter(retape.utils.data.DataLoader(samples, batch_size=64, shuffle=True)))


def save_and_load(
    format: Any, make: Callable[[int], object], count: int, load: Any = retape.load
) -> None:
    file = io.BytesIO()
    retape.save(make(count), file, format=format)
    file.seek(0)
    load(file)


def losses(count: int) -> object:
    return {"losses": [1 / (i + 1) for i in range(count)]}


def records(count: int) -> object:
    return [{"step": i, "loss": 1 / (i + 1), "phase": "train"} for i in range(count)]


def tied_rows(count: int) -> object:
    table = retape.ones(count, 8)
    return {"table": table} | {f"row{i}": table[i] for i in range(count)}


JOBS: dict[str, tuple[int, Callable[[int], None]]] = {
    "python.optimizer.groups": (1000, group_for_each_parameter),
    "python.parameter_list": (2000, index_parameter_list),
    "python.module_list": (2000, index_module_list),
    "python.first_batch": (1_000_000, first_batch),
    "python.files.flat": (
        30_000,
        lambda n: save_and_load("pytorch", losses, n, retape.io.load_flat),
    ),
} | {
    f"python.files.{format}.{make.__name__}": (size, functools.partial(save_and_load, format, make))
    for make, size in [(losses, 300_000), (records, 30_000), (tied_rows, 3000)]
    for format in ("pytorch", "safetensors", "npz")
}


def main(arguments: list[str]) -> None:
    if not arguments:
        for name, (size, _) in JOBS.items():
            print(name, size)
        return
    _, job = JOBS[arguments[0]]
    job(10)  # loads the plugin
    start = time.perf_counter()
    job(int(arguments[1]))
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(sys.argv[1:])
