"""Times small calls from Python, in retape and in PyTorch, on one thread."""

import importlib
import timeit

CALLS = [
    "a + b",
    "a * 2",
    "a.tanh()",
    "a.sum(dim=0)",
    "a.view(4, 4)",
    "a[2:9]",
    "a.shape[0]",
    "torch.zeros(2, 3)",
    "torch.tensor([1.0, 2.0, 3.0])",
    "m @ m",
    "(w * a).sum().backward()",
]
SETUP = """
torch.set_num_threads(1)
a, b, m = torch.ones(16), torch.ones(16), torch.ones(8, 8)
w = torch.ones(16, requires_grad=True)
"""


def nanoseconds(call: str, library: str) -> float:
    timer = timeit.Timer(call, SETUP, globals={"torch": importlib.import_module(library)})
    return min(timer.repeat(repeat=25, number=2000)) / 2000 * 1e9


if __name__ == "__main__":
    print("| Call | retape, ns | PyTorch, ns | Ratio |\n|---|--:|--:|--:|")
    for call in CALLS:
        ours, theirs = nanoseconds(call, "retape"), nanoseconds(call, "torch")
        print(f"| `{call}` | {ours:,.0f} | {theirs:,.0f} | {theirs / ours:.1f} |")
