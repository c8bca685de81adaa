"""One measurement of PyTorch's DistributedDataParallel on gloo, as ranks.cpp makes of retape.

usage: mpirun ... python ranks.py MEETING_FILE cnn|mlp BATCH SECONDS
"""

import math
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import distributed, nn

STEPS_BEFORE_CHECK = 10
STEPS_IN_A_LAP = 5


def waves(*shape: int) -> Any:
    positions = torch.arange(math.prod(shape), dtype=torch.float64)
    return (positions.square() * 0.37).sin().view(shape).float()


def make_net(name: str) -> Any:
    if name == "mlp":
        layers = [nn.Flatten(), nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 128)]
    else:
        layers = [nn.Conv2d(1, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
        layers += [nn.Conv2d(32, 64, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
        layers += [nn.Flatten(), nn.Linear(3136, 128)]
    net = nn.Sequential(*layers, nn.ReLU(), nn.Linear(128, 10))
    for parameter in net.parameters():
        inputs = parameter[0].numel() if parameter.dim() > 1 else 100
        parameter.detach().copy_(waves(*parameter.shape) / math.sqrt(inputs))
    return net


def seconds_per_step(step: Callable[[], Any], budget: float) -> float:
    distributed.barrier()
    spent, steps = torch.zeros((), dtype=torch.float64), 0
    while spent < budget:
        start = time.perf_counter()
        for _ in range(STEPS_IN_A_LAP):
            step()
        spent += time.perf_counter() - start
        steps += STEPS_IN_A_LAP
        distributed.broadcast(spent, 0)
    return float(spent) / steps


def measure(meeting_file: str, name: str, batch: int, budget: float) -> None:
    rank, size = (int(os.environ[f"OMPI_COMM_WORLD_{word}"]) for word in ("RANK", "SIZE"))
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", f"file://{meeting_file}", rank=rank, world_size=size)
    images = waves(batch, 1, 28, 28).chunk(size)[rank]
    labels = (torch.arange(batch) % 10).chunk(size)[rank]
    net = make_net(name)
    if size > 1:  # alone, the wrapper would only slow the baseline
        net = nn.parallel.DistributedDataParallel(net, gradient_as_bucket_view=True)
    adam = torch.optim.Adam(net.parameters(), lr=1e-4, fused=True)

    def step() -> Any:
        adam.zero_grad()
        loss = nn.functional.cross_entropy(net(images), labels)
        loss.backward()
        adam.step()
        return loss.detach()

    check = [step() for _ in range(STEPS_BEFORE_CHECK)][-1] / size
    distributed.all_reduce(check)
    seconds = seconds_per_step(step, budget)
    if rank == 0:
        print(seconds, float(check))
    distributed.destroy_process_group()


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    measure(sys.argv[1], sys.argv[2], int(sys.argv[3]), float(sys.argv[4]))
