"""Files go to and from PyTorch and the safetensors package with equal bits."""

import warnings

import numpy as np
import pytest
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
        assert loaded["scalar"].data_ptr() % 64 == 0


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
        assert file.metadata() == {"note": "größe"}


def test_a_training_checkpoint_loads(tmp_path):
    model = torch.nn.Sequential(*(torch.nn.BatchNorm1d(300) for _ in range(40)))
    adam = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.MultiStepLR(adam, [30, 60])
    model(torch.randn(4, 300)).square().sum().backward()
    adam.step()
    parts = {"model": model, "adam": adam, "schedule": schedule}
    checkpoint = {name: part.state_dict() for name, part in parts.items()}
    torch.save(checkpoint | {"random": torch.get_rng_state()}, tmp_path / "a.pth")

    state = rt.load(tmp_path / "a.pth")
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


def test_models_and_foreign_tensors_are_refused_with_the_reason(tmp_path):
    path = tmp_path / "a.pt"
    for obj, text in [
        (torch.nn.Linear(2, 2), r"model\.state_dict\(\)"),
        (torch.ones(2, dtype=torch.uint16), "uint16"),
        (torch.ones(2).to_sparse(), "sparse"),
    ]:
        torch.save(obj, path)
        with pytest.raises(rt.errors.IoError, match=text):
            rt.load(path)
    with warnings.catch_warnings(action="ignore"):  # TorchScript is deprecated
        torch.jit.trace(torch.nn.Linear(2, 2), torch.ones(2)).save(path)
    with pytest.raises(rt.errors.IoError, match=r"torch\.jit\.load\(path\)\.state_dict\(\)"):
        rt.load(path)


def test_buffers_with_attributes_and_numeric_keys_load(tmp_path):
    torch.save({"b": torch.nn.Buffer(torch.ones(2)), "ap": {0.5: 1.0, True: 2}}, tmp_path / "a.pt")
    state = rt.load(tmp_path / "a.pt", map_location=lambda tensor, location: tensor)
    assert {k: v.tolist() for k, v in state.items()} == {"b": [1, 1], "ap.0.5": 1, "ap.True": 2}


def test_what_a_file_would_change_is_refused(tmp_path):
    with pytest.raises(TypeError, match="masked"):
        rt.save({"a": np.ma.masked_array([1.0], mask=[True])}, tmp_path / "a.npz")
    with pytest.raises(ValueError, match="control character"):
        rt.save({"é\x01": rt.ones(1)}, tmp_path / "a.npz")
