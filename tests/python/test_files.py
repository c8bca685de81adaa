import copy
import io
import os
from pathlib import Path

import numpy as np
import pytest

import retape as rt
from retape._types import DTYPES

FIXTURES = Path(__file__).parents[1] / "io/fixtures"
NUMPY_TYPES = [str(d).removeprefix("retape.") for d in DTYPES if d is not rt.bfloat16]


def noise(name, shape=(2, 3, 4)):
    size = int(np.prod(shape)) * np.dtype(name).itemsize
    data = np.random.default_rng(0).integers(0, 2 if name == "bool" else 256, size, np.uint8)
    return data.view(name).reshape(shape)


def same_bits(tensor, array):
    ours = tensor.numpy()
    return (ours.dtype, ours.shape, ours.tobytes()) == (array.dtype, array.shape, array.tobytes())


@pytest.mark.parametrize("name", NUMPY_TYPES)
def test_numpys_files_load_with_equal_bits(name, tmp_path):
    for array in noise(name), noise(name).T, noise(name, ()), noise(name, (0, 2)):
        for order in "<>":
            stored = array.astype(array.dtype.newbyteorder(order))
            for version in 1, 2, 3:
                file = io.BytesIO()
                np.lib.format.write_array(file, stored, (version, 0))
                assert same_bits(rt.load(io.BytesIO(file.getvalue())), array)
            for save in np.savez, np.savez_compressed:
                save(tmp_path / "a.npz", stored, named=stored)
                state = rt.load(tmp_path / "a.npz")
                assert sorted(state) == ["arr_0", "named"]
                assert all(same_bits(tensor, array) for tensor in state.values())


@pytest.mark.parametrize("name", NUMPY_TYPES)
def test_numpy_loads_our_files_with_equal_bits(name, tmp_path):
    for array in noise(name), noise(name)[:, 1:].T, noise(name, ()), noise(name, (0, 2)):
        tensor = rt.from_numpy(array)
        rt.save(tensor, tmp_path / "a.npy")
        assert same_bits(tensor, np.load(tmp_path / "a.npy"))
        for compress in False, True:
            rt.save({"größe": tensor, "note": "naïve"}, tmp_path / "a.npz", compress=compress)
            with np.load(tmp_path / "a.npz") as archive:
                assert same_bits(tensor, archive["größe"])
                assert archive["note"] == "naïve"


@pytest.mark.parametrize("ending", ["safetensors", "npz", "pt"])
def test_a_nested_checkpoint_is_read_by_its_parts(ending, tmp_path):
    weight = rt.ones(2, requires_grad=True)
    checkpoint = {
        "model": {"fc.weight": weight},
        "groups": [{"lr": 0.1, "fused": None, "on": True}],
        "epoch": 3,
        "best": np.float32(0.5),
        "seed": 2**64 - 1,
        "name": "run",
    }
    rt.save(checkpoint, tmp_path / f"a.{ending}", metadata={"model.kind": "mlp"})
    state = rt.load(tmp_path / f"a.{ending}", map_location="cpu", weights_only=True)
    assert list(state) == ["model.fc.weight", "groups.0.lr", "groups.0.on", "epoch", "best"]
    assert state["model"]["fc.weight"].tolist() == [1, 1]
    assert state["model"].metadata == {"kind": "mlp"}
    assert state["groups"][0]["lr"].item() == 0.1
    assert state["groups.0.on"].item() is True
    assert list(range(state["epoch"])) == [0, 1, 2]
    assert (state["name"], int(state["seed"], 0)) == ("run", 2**64 - 1)
    with pytest.raises(KeyError, match="mode"):
        state["mode"]

    file = io.BytesIO()
    rt.save(copy.deepcopy(state), file)
    assert rt.load(io.BytesIO(file.getvalue())).metadata == state.metadata


def test_a_path_need_not_be_utf8(tmp_path):
    path = tmp_path / os.fsdecode(b"\xff.npy")
    with pytest.raises(OSError, match="No such file"):
        rt.load(path)
    rt.save(rt.ones(1), path)
    assert rt.load(path).tolist() == [1]


def test_what_cannot_be_saved_leaves_no_file(tmp_path):
    cycle = []
    cycle.append(cycle)
    for obj, options, error, text in [
        ({"a": {"b": object()}}, {}, TypeError, "a.b is a object"),
        ({(1, 2): 0}, {}, TypeError, "a key"),
        ({"a.0": 1, "a": [2]}, {}, ValueError, 'the name "a.0"'),
        (cycle, {}, ValueError, "nested"),
        ({}, {"metadata": {"a": 1}}, TypeError, "expected a str"),
        ({}, {"format": "hdf5"}, ValueError, "safetensors"),
    ]:
        with pytest.raises(error, match=text):
            rt.save(obj, tmp_path / "a", **options)
    assert not list(tmp_path.iterdir())


def test_csv_and_idx(tmp_path):
    assert rt.io.load_idx(FIXTURES / "gzipped.idx").tolist() == [[0, 1, 2], [3, 4, 5]]
    path = tmp_path / "t.csv"
    path.write_text("x|y|größe\n1.000|2|b\n|4|a\n", "cp1252")
    options = {"delimiter": "|", "decimal": ",", "encoding": "cp1252", "header": True}
    table = rt.io.load_csv(path, label="größe", missing=-1, dtype=rt.float64, **options)
    assert (table.values.tolist(), table.values.dtype) == ([[1000, 2], [-1, 4]], rt.float64)
    assert (table.columns, table.labels.tolist(), table.classes) == (["x", "y"], [1, 0], ["a", "b"])
    assert rt.io.load_csv(path, columns=["y"], **options).labels is None
    with pytest.raises(OSError, match=r'line 3, column 1 \("x"\): the value is missing'):
        rt.io.load_csv(path, columns=["x"], **options)
    with pytest.raises(TypeError, match="lists of names"):
        rt.io.load_csv(path, columns="x")
