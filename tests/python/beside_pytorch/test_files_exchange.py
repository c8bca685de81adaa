"""Files go to and from PyTorch and the safetensors package with equal bits."""

import contextlib
import enum
import json

import pytest
import random_values
import safetensors.torch
import torch

import retape as rt
from retape._types import DTYPES


def samples(dtype):
    theirs = getattr(torch, str(dtype).removeprefix("retape."))
    generator = torch.Generator().manual_seed(0)
    noise = torch.randint(2 if dtype is rt.bool else 256, (3, 64), generator=generator)
    grid = noise.to(torch.uint8).view(theirs)
    return {"grid": grid, "view": grid[1:, ::2].T, "scalar": grid[1, 1], "none": grid[:0]}


def described(state):
    def describe(tensor):
        tensor = torch.from_dlpack(tensor.detach())
        flat = tensor.flatten().clone(memory_format=torch.contiguous_format)
        return tensor.dtype, tensor.shape, flat.view(torch.uint8).tolist() if len(flat) else []

    return {name: describe(tensor) for name, tensor in state.items()}


def ours(state):
    return {name: rt.from_dlpack(tensor) for name, tensor in state.items()}


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_pytorch_files_both_ways(dtype, tmp_path):
    path, state = tmp_path / "a.pt", samples(dtype)
    for protocol in 2, 4:
        torch.save(state, path, pickle_protocol=protocol)
        assert described(rt.load(path)) == described(state)
    rt.save(ours(state), path)
    for mmap in False, True:
        loaded = torch.load(path, weights_only=True, mmap=mmap)
        assert described(loaded) == described(state)
        assert loaded["grid"].data_ptr() % 64 == 0


@pytest.mark.parametrize("dtype", [d for d in DTYPES if d is not rt.complex128], ids=str)
def test_safetensors_both_ways(dtype, tmp_path):
    path, state = tmp_path / "a.safetensors", samples(dtype)
    packed = {name: x.clone(memory_format=torch.contiguous_format) for name, x in state.items()}
    safetensors.torch.save_file(packed, path, {"note": "naïve"})
    assert described(rt.load(path)) == described(state)
    assert rt.load(path).metadata == {"note": "naïve"}
    rt.save(ours(state), path, metadata={"note": "größe"})
    assert described(safetensors.torch.load_file(path)) == described(state)
    with safetensors.safe_open(path, "pt") as file:
        assert file.metadata()["note"] == "größe"


def test_a_training_checkpoint_loads(tmp_path):
    model = torch.nn.Sequential(*(torch.nn.BatchNorm1d(30) for _ in range(40)))
    adam = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.MultiStepLR(adam, [30, 60])
    model(torch.randn(4, 30)).square().sum().backward()
    adam.step()
    parts = {"model": model, "adam": adam, "schedule": schedule}
    checkpoint = {name: part.state_dict() for name, part in parts.items()}
    torch.save(checkpoint | {"random": torch.get_rng_state()}, tmp_path / "a.pth")

    assert random_values.described(rt.load(tmp_path / "a.pth")) == random_values.described(
        torch.load(tmp_path / "a.pth")
    )
    state = rt.io.load_flat(tmp_path / "a.pth")
    assert described(state["model"]) == described(checkpoint["model"])
    assert described(state["adam.state.79"]) == described(checkpoint["adam"]["state"][79])
    assert state["adam.param_groups.0.betas.1"].item() == 0.999
    assert list(state["schedule.milestones"]) == ["30", "60"]
    assert state["random"].tolist() == torch.get_rng_state().tolist()


def test_lone_and_lazy_tensors_and_files_without_checksums(tmp_path):
    path, lazy = tmp_path / "a.pt", torch.tensor([1 + 2j, 3 - 4j]).conj()
    torch.serialization.set_crc32_options(False)
    try:
        for tensor in lazy, lazy.imag:
            torch.save(tensor, path)
            assert rt.load(path).tolist() == tensor.tolist()
    finally:
        torch.serialization.set_crc32_options(True)
    rt.save(rt.arange(3), path)
    assert torch.load(path).tolist() == [0, 1, 2]


def test_random_values_go_through_pytorch(tmp_path):
    path = tmp_path / "a.pt"
    for seed in range(300):
        plain = seed % 3 == 0
        value = random_values.Values(seed, plain).value()
        rt.save(value, path)
        theirs = torch.load(path, weights_only=plain)
        assert random_values.described(theirs) == random_values.described(value), seed
        options = {"pickle_protocol": 2 + seed % 4, "_use_new_zipfile_serialization": seed % 5 > 1}
        torch.save(theirs, path, **options)
        assert random_values.described(rt.load(path)) == random_values.described(value), seed


class Config:
    def __init__(self):
        self.me = self


class Mode(enum.Enum):
    FAST = 1


class EasyDict(dict):
    pass


@pytest.mark.filterwarnings("ignore")  # PyTorch has deprecated quantised tensors and bare storages.
@pytest.mark.parametrize("is_zip", [True, False])
def test_no_entry_costs_the_weights_beside_it(is_zip, tmp_path):
    def loaded(extra):
        path = tmp_path / "a.pt"
        torch.save(
            {"extra": extra, "w": torch.ones(1)}, path, _use_new_zipfile_serialization=is_zip
        )
        assert rt.load(path)["w"].tolist() == rt.io.load_flat(path)["w"].tolist() == [1]
        return rt.load(path)["extra"]

    for extra, text in [
        (torch.nn.Linear(2, 2), r"Linear.*model\.state_dict\(\)"),
        (Config(), "Config"),
        (Mode.FAST, "Mode"),
        (Mode, "Mode"),
        (torch.Generator(), "Generator"),
        (torch.device("mps"), "mps"),
        (torch.float8_e5m2, "float8_e5m2"),
        (torch.ones(2).to(torch.float8_e4m3fn), "float8_e4m3fn"),
        (torch.nn.Parameter(torch.ones(2, dtype=torch.uint64), False), "uint64"),
        (torch.ones(2).to_sparse(), "sparse"),
        (torch.quantize_per_tensor(torch.ones(2), 0.1, 0, torch.qint8), "quantised"),
        (torch.ones(2, device="meta"), "meta"),
        (torch.ones(2).untyped_storage(), "bare storage"),
    ]:
        with pytest.raises(rt.errors.IoError, match=f'"extra" cannot be read: .*{text}'):
            bool(loaded(extra))

    cycle = [1]
    cycle.append(cycle)
    assert (back := loaded(cycle))[1] is back
    assert loaded(torch.__version__) == str(torch.__version__)
    assert loaded(EasyDict(w=torch.ones(1)))["w"].tolist() == [1]
    assert loaded(torch.nn.Buffer(torch.ones(2))).persistent is True
    for dtype, largest, wide in (
        (torch.uint16, 65535, rt.int32),
        (torch.uint32, 2**32 - 1, rt.int64),
    ):
        back = loaded(torch.tensor([[0, largest], [1, 2]], dtype=dtype).T[1:])
        assert (back.dtype, back.tolist()) == (wide, [[largest, 2]])


def test_safetensors_of_other_dtypes_and_in_shards(tmp_path):
    first = {"wide": torch.tensor([65535], dtype=torch.uint16), "w": torch.ones(2)}
    second = {"f8": torch.ones(2).to(torch.float8_e4m3fn), "b": torch.zeros(1)}
    files = {"model-00001-of-00002.safetensors": first, "model-00002-of-00002.safetensors": second}
    for name, state in files.items():
        safetensors.torch.save_file(state, tmp_path / name, {"format": "pt"})
    index = {"metadata": {"total_size": 16}, "weight_map": {k: n for n in files for k in files[n]}}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index, indent=2))
    state = rt.load(tmp_path / "model.safetensors.index.json", mmap=True)
    assert [state[name].tolist() for name in ("wide", "w", "b")] == [[65535], [1, 1], [0]]
    with pytest.raises(rt.errors.IoError, match="F8_E4M3"):
        state["f8"].float()


@pytest.mark.filterwarnings("ignore")  # TorchScript is deprecated.
def test_models_and_programs_get_the_line_that_exports_their_weights(tmp_path):
    net, x = torch.nn.Linear(2, 2), torch.ones(2)
    for name, write in [
        ("a.pt", lambda path: torch.save(net, path)),
        ("b.pt", lambda path: torch.jit.trace(net, x).save(path)),
        ("c.pt2", lambda path: torch.export.save(torch.export.export(net, (x,)), path)),
    ]:
        write(tmp_path / name)
        with pytest.raises(rt.errors.IoError, match="export its weights") as error:
            rt.load(tmp_path / name)
        line = str(error.value).partition("export its weights with ")[2]
        with contextlib.chdir(tmp_path):
            exec(line, {"torch": torch, "model": net, "path": name})
            assert rt.load("weights.pt")["bias"].tolist() == net.bias.tolist()
        (tmp_path / "weights.pt").unlink()
