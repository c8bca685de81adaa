"""What install_test runs in each environment that pip has put retape into."""

import ctypes.util
import importlib.metadata
import importlib.util
import re
import subprocess
from pathlib import Path

import retape

assert importlib.util.find_spec("numpy") is None
assert retape.__version__ == importlib.metadata.version("retape")
w = retape.tensor([[1.0, 2.0], [3.0, 4.0]], requires_grad=True)
(w @ w)[[0]].sum().backward()
assert w.grad.tolist() == [[4, 8], [2, 2]]
retape.save({"w": w}, "w.pt")
assert retape.load("w.pt")["w"].tolist() == w.tolist()

retape.manual_seed(0)
net = retape.nn.Sequential(retape.nn.Linear(2, 16), retape.nn.ReLU(), retape.nn.Linear(16, 2))
adam = retape.optim.Adam(net.parameters(), lr=0.05)
x = retape.tensor([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
y = retape.tensor([0, 1, 1, 0])
for _ in range(200):
    adam.zero_grad()
    retape.nn.functional.cross_entropy(net(x), y).backward()
    adam.step()
assert net(x).argmax(1).tolist() == y.tolist()

package = Path(retape.__file__).parent
for name in ("py.typed", "_C/__init__.pyi"):
    assert (package / name).is_file(), name
maps = Path("/proc/self/maps").read_text().splitlines()
loaded = {line.split()[-1] for line in maps if re.search("libretape(?!_simulator)", line)}
assert loaded == {str(package / f"libretape{part}.so") for part in ("", "_cpu", "_onnx")}, loaded
assert not [line for line in maps if re.search(r"libcu(da|dnn|blas|solver)|libnv", line)]

plugins = sorted(package.glob("libretape_cuda*.so"))
nvcc = subprocess.getoutput("nvcc --version")
if (
    re.search(r"release (12\.[89]|1[3-9])", nvcc)
    and ctypes.util.find_library("cudnn") == "libcudnn.so.9"
):
    assert {"libretape_cuda.so", "libretape_cuda_kernels.so"} <= {path.name for path in plugins}
for plugin in plugins:
    ctypes.CDLL(str(plugin))  # it finds all its libraries
if retape.cuda.is_available():
    assert (retape.ones(2, device="cuda") * 2).tolist() == [2, 2]
assert (w @ w).tolist() == [[7, 10], [15, 22]]

tops = {file.parts[0] for file in importlib.metadata.files("retape")}
assert tops == {"retape", f"retape-{retape.__version__}.dist-info"}, tops
