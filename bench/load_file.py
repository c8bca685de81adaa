"""Times loading a safetensors file, and summing its tensors, beside the safetensors package.

Each load runs in a new process, from the page cache. Memory is the peak above that before the load.
"""

import argparse
import json
import mmap
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

READERS = {
    "retape": "retape.load",
    "retape-mapped": "retape.load(mmap=True), whose tensors stay mapped to the file",
    "numpy": "safetensors.numpy.load_file",
    "torch-read": 'safetensors.torch.load_file(backend="pread")',
    "torch-copied": "safetensors.torch.load_file, then clone",
    "torch-mapped": "safetensors.torch.load_file, whose tensors stay mapped to the file",
}


def loader(reader: str) -> Callable[[Path], Any]:
    if reader.startswith("retape"):
        import retape

        retape.ones(1 << 20).sum()  # loads the plugin, as the import does for the others
        return lambda path: retape.load(path, mmap=reader == "retape-mapped")
    if reader == "numpy":
        import safetensors.numpy

        return lambda path: safetensors.numpy.load_file(path)
    import safetensors.torch

    if reader == "torch-read":
        return lambda path: safetensors.torch.load_file(path, backend="pread")
    if reader == "torch-mapped":
        return lambda path: safetensors.torch.load_file(path)
    return lambda path: {k: v.clone() for k, v in safetensors.torch.load_file(path).items()}


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024e-6


def use_and_free(size: int) -> None:
    """A virtual machine may hand idle memory to its host, and getting it back dwarfs any load."""
    with mmap.mmap(-1, size, mmap.MAP_PRIVATE) as block:
        block.madvise(mmap.MADV_HUGEPAGE)
        block[:: mmap.PAGESIZE] = bytes(len(range(0, size, mmap.PAGESIZE)))
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak


def measure(reader: str, path: Path, cold: bool) -> None:
    load = loader(reader)
    if not cold:
        use_and_free(2 * path.stat().st_size)
    before, start = megabytes("VmRSS"), time.perf_counter()
    state = load(path)
    total = sum(float(tensor.sum()) for tensor in state.values())
    seconds, peak = time.perf_counter() - start, megabytes("VmHWM")
    print(json.dumps([seconds, peak - before, peak, total]))


def write(path: Path, size: int) -> int:
    """Tensors of 16 MiB and small ones between them, as in a transformer. Returns their sum."""
    import retape

    weight, bias = retape.ones(2048, 2048), retape.ones(2048)
    layers = max(1, round(size * 1e6 / (4 * weight.numel())))
    layer = {"weight": weight, "bias": bias}
    state = {f"{i}.{name}": tensor for i in range(layers) for name, tensor in layer.items()}
    retape.save(retape.io.StateDict(state), path)
    return layers * (weight.numel() + bias.numel())


def compare(size: int, repeats: int, cold: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.safetensors"
        expected = write(path, size)
        runs: dict[str, list[list[float]]] = {reader: [] for reader in READERS}
        for _ in range(repeats):
            for reader, results in runs.items():
                command = [sys.executable, __file__, "--measure", reader, str(path)]
                results.append(json.loads(subprocess.check_output(command + ["--cold"] * cold)))
        print(f"{path.stat().st_size / 1e6:,.0f} MB, best of {repeats}\n")
    print("| Reader | Time, ms | Memory, MB | Whole process, MB |\n|---|--:|--:|--:|")
    for reader, results in runs.items():
        seconds, memory, peak, total = min(results)
        assert total == expected, f"{reader} read other values"
        print(f"| {READERS[reader]} | {seconds * 1e3:,.0f} | {memory:,.0f} | {peak:,.0f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--cold", action="store_true", help="do not use the memory just before")
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        measure(arguments.measure[0], Path(arguments.measure[1]), arguments.cold)
    else:
        compare(arguments.megabytes, arguments.repeats, arguments.cold)
