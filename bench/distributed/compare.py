"""Times one and two one-thread ranks of retape, and of PyTorch's DistributedDataParallel on gloo.

It fails unless all four have the same loss at the tenth step.
"""

import argparse
import math
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
RETAPE = HERE.parent.parent / "build/release/bin/bench_ranks"
TOLERANCE = 1e-3
WORKLOADS = ["cnn.128", "cnn.64", "mlp.128"]  # the model and the joined batch
MESSAGE_BYTES = [4, 1 << 20, 16 << 20]
LINKS = {"shared memory": "self,vader", "TCP on loopback": "self,tcp"}
ON_THIS_HOST = {
    "GLOO_SOCKET_IFNAME": "lo",
    "OMP_NUM_THREADS": "1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_pml": "ob1",
}


class Measurement(NamedTuple):
    seconds: float
    loss: float = 0
    bytes: float = 0
    seconds_waiting: float = 0


def launch(ranks: int, *command: object, link: str = "shared memory") -> Measurement:
    words = ["mpirun", "-n", str(ranks), "--mca", "btl", LINKS[link], *map(str, command)]
    job = subprocess.run(words, env=os.environ | ON_THIS_HOST, capture_output=True, text=True)
    if job.returncode != 0:
        sys.exit(f"{job.stdout}{job.stderr}bench: this failed: {' '.join(words)}")
    return Measurement(*map(float, job.stdout.splitlines()[-1].split()))


def launch_pytorch(ranks: int, *arguments: object) -> Measurement:
    with tempfile.TemporaryDirectory() as folder:
        # Not bound to cores, as under torchrun: gloo has threads of its own.
        program = ("--bind-to", "none", sys.executable, HERE / "ranks.py")
        return launch(ranks, *program, f"{folder}/meeting", *arguments)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(*titles: str) -> None:
    print_row(*titles)
    print("|---" + "|--:" * (len(titles) - 1) + "|")


def training_round(workload: str, seconds: float) -> list[Measurement]:
    arguments = (*workload.split("."), seconds)
    results = [launch(ranks, RETAPE, *arguments) for ranks in (1, 2)]
    results += [launch_pytorch(ranks, *arguments) for ranks in (1, 2)]
    losses = [result.loss for result in results]
    if not all(math.isclose(loss, losses[0], rel_tol=TOLERANCE) for loss in losses):
        sys.exit(f"bench: the losses of {workload} differ: {losses}")
    return results


def report_training(workloads: list[str], rounds: int, seconds: float) -> None:
    columns = ["1 rank", "2 ranks", "Gain"]
    titles = [f"{library}, {column}" for library in ("retape", "PyTorch") for column in columns]
    print_head("Images a second", "Gradient bytes", "Waiting", *titles)
    for workload in workloads:
        batch = int(workload.split(".")[1])
        results = [training_round(workload, seconds) for _ in range(rounds)]
        cells = []
        for first in (0, 2):
            one, two = ([batch / row[first + i].seconds for row in results] for i in (0, 1))
            gains = [b / a for a, b in zip(one, two, strict=True)]
            cells += [f"{statistics.median(rates):,.0f}" for rates in (one, two)]
            cells.append(f"{statistics.median(gains):.2f} ({min(gains):.2f} to {max(gains):.2f})")
        waiting = f"{statistics.median(row[1].seconds_waiting for row in results) * 1e3:.1f} ms"
        print_row(workload, f"{results[0][1].bytes:,.0f}", waiting, *cells)
    print()


def report_all_reduce(rounds: int, seconds: float) -> None:
    print_head("all_reduce, 2 ranks", *(f"{size:,} bytes" for size in MESSAGE_BYTES))
    for link in LINKS:
        cells = []
        for size in MESSAGE_BYTES:
            command = (RETAPE, "all_reduce", size, seconds / 5)
            times = [launch(2, *command, link=link).seconds for _ in range(rounds)]
            cells.append(f"{statistics.median(times) * 1e6:,.1f} µs")
        print_row(link, *cells)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench --distributed", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="measurements of each (default: 5)")
    parser.add_argument("--seconds", type=float, default=1, help="length of one (default: 1)")
    parser.add_argument("filters", nargs="*", help=f"of {', '.join(WORKLOADS)} and all_reduce")
    options = parser.parse_args()
    if options.rounds < 1 or not 0 < options.seconds <= 1000:
        parser.error("--rounds takes at least 1, and --seconds above 0 and up to 1000")

    filters = options.filters or [""]
    chosen = [name for name in [*WORKLOADS, "all_reduce"] if any(part in name for part in filters)]
    if not chosen:
        parser.error("no workload has such a name")
    if training := [name for name in chosen if name in WORKLOADS]:
        report_training(training, options.rounds, options.seconds)
    if "all_reduce" in chosen:
        report_all_reduce(options.rounds, options.seconds)


if __name__ == "__main__":
    main()
