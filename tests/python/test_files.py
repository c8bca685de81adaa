import argparse
import collections
import copy
import io
import os
import pickle
import zipfile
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


@pytest.mark.parametrize("name", ["run.safetensors", "run.npz", "deflated.npz", "run.pt"])
def test_a_released_checkpoint_opens_whole(name):
    state = rt.load(FIXTURES / "released" / name, map_location="cpu", weights_only=True)
    assert {key: (tensor.dtype, tensor.tolist()) for key, tensor in state.items()} == {
        "model.weight": (rt.float32, [[0, 1, 2], [3, 4, 5]]),
        "model.bias": (rt.float32, [1, 1]),
        "losses.0": (rt.float64, 0.5),
        "losses.1": (rt.float64, 0.25),
        "counts": (rt.int16, [1, 2]),
        "epoch": (rt.int64, 3),
    }
    assert state.metadata == {
        "classes.0": "cat",
        "classes.1": "dog",
        "seed": "0xffffffffffffffff",
        "name": "naïve",
        "note": "größe",
    }
    rt.nn.Linear(3, 2).load_state_dict(state["model"])
    assert (state["classes"][1], state["losses"][1].item()) == ("dog", 0.25)
    assert "model" in state and list(state.get("model")) == ["weight", "bias"]
    assert "mode" not in state and state.get("mode", 7) == 7
    with pytest.raises(KeyError, match="mode"):
        state["mode"]
    assert copy.deepcopy(state).metadata == state.metadata


@pytest.mark.parametrize("ending", ["safetensors", "npy", "npz", "pt"])
def test_a_released_tensor_opens(ending):
    assert rt.load(FIXTURES / f"released/lone.{ending}").tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize("name", ["nested.safetensors", "nested.npz"])
def test_the_first_version_of_the_structure_opens(name):
    state = rt.load(FIXTURES / name)
    assert type(state["model"]) is collections.OrderedDict
    assert state["model"]["weight"] is state["again"]
    state["row"].zero_()
    assert state["model"]["weight"].tolist() == [[0, 1, 2], [0, 0, 0]]
    assert state["plain"] == [None, {1: b"a"}, (2**70, float("inf"), "\udcff"), {2j}]
    assert (state["epoch"], state["losses"], state["name"]) == (3, (0.5, 2.0), "naïve")
    assert (state["counts"].dtype, state["counts"].tolist()) == (np.uint16, [1, 2])


def test_one_odd_array_does_not_cost_the_others(tmp_path):
    odd = {
        "objects": np.array([{}]),
        "table": np.zeros(2, [("x", "f4"), ("y", "i2", (2,))]),
        "days": np.zeros(2, "M8[D]"),
        "huge": np.ones(2, np.uint64),
    }
    widened = {"u2": np.array([65535], ">u2"), "u4": np.array([2**32 - 1], np.uint32)}
    np.savez(tmp_path / "a.npz", **odd, **widened, names=np.array(["cat", "dog"]))
    state = rt.load(tmp_path / "a.npz")
    assert (state["u2"].dtype, state["u2"].tolist()) == (rt.int32, [65535])
    assert (state["u4"].dtype, state["u4"].tolist()) == (rt.int64, [2**32 - 1])
    assert state["names"].tolist() == ["cat", "dog"]
    for name in odd:
        with pytest.raises(OSError, match=f'a.npz: "{name}" cannot be read: it'):
            len(state[name])


def test_an_unreadable_entry_raises_wherever_it_is_used():
    checkpoint = rt.load(FIXTURES / "object.pt")
    assert checkpoint["w"].tolist() == [1]
    assert checkpoint["args"] == argparse.Namespace(lr=0.1, folder=Path("/runs/a"))
    net = checkpoint["net"]
    assert isinstance(net, rt.io.Unreadable) and "ReLU" in repr(copy.deepcopy(checkpoint))
    for use in [
        bool,
        list,
        float,
        np.asarray,
        lambda x: x == 1,
        lambda x: x * 2,
        lambda x: x["weight"],
        lambda x: getattr(x, "lr", 0.1),
        lambda x: rt.nn.ReLU().load_state_dict(x, strict=False),
        lambda x: rt.nn.Linear(1, 1).load_state_dict({"bias": x}, strict=False),
        lambda x: rt.io.load_flat(FIXTURES / "object.pt")["net.weight"],
    ]:
        with pytest.raises(OSError, match=r'"net" cannot be read: .*ReLU.*state_dict\(\)'):
            use(net)
    with pytest.raises(TypeError, match="net would be lost"):
        rt.save(checkpoint, io.BytesIO())


def test_no_code_is_run(tmp_path):
    class Call:
        def __init__(self, *call):
            self.call = call

        def __reduce__(self):
            return self.call

    calls = [Call(os.mkdir, (str(tmp_path / "ran"),)), Call(bytearray, (2**50,))]
    calls += [Call(set, (range(2**50),)), Call(collections.defaultdict, (os.getpid,))]
    with zipfile.ZipFile(tmp_path / "a.pt", "w") as archive:
        archive.writestr("a/data.pkl", pickle.dumps(calls, 2))
    *refused, lazy = rt.load(tmp_path / "a.pt")
    assert [type(entry) for entry in refused] == [rt.io.Unreadable] * 3
    with pytest.raises(OSError, match="getpid"):
        lazy["absent"]
    assert not (tmp_path / "ran").exists()


def test_a_small_file_cannot_make_python_hash_or_copy_without_end():
    def loaded(opcodes):
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("a/data.pkl", b"\x80\2" + opcodes + b".")
        return rt.load(io.BytesIO(file.getvalue()))

    for growing in b"h\0\x85q\0" * 1000, b"h\0h\0\x86q\0" * 100:
        (key,) = loaded(b"()q\0" + growing + b"}h\0Nst")[-1]
        assert "repeat too often, or are nested too deep" in repr(key)
    data = b"B" + (2**16).to_bytes(4, "little") + bytes(2**16)
    copies = loaded(b"(cbuiltins\nbytearray\nq\0" + data + b"\x85q\1R" + b"h\0h\1R" * 999 + b"t")
    assert 64 < sum(isinstance(copy, bytearray) for copy in copies) < 200
    assert loaded(b"cbuiltins\nbytearray\nU\1aU\x06utf-16\x86R") == b"a"


def test_a_flat_dict_finds_the_parts_that_it_has_now():
    state = rt.io.StateDict({"old.w": rt.ones(1)})
    assert "old" in state and "new" not in state
    state["new.w"] = state.pop("old.w")
    assert "new" in state and "old" not in state


def test_a_mapped_array_of_a_dtype_that_safetensors_lacks_is_aligned(tmp_path):
    path = tmp_path / "a.safetensors"
    rt.save([rt.ones(1, dtype=rt.uint8), np.arange(3).astype("c16")], path)
    values = rt.io.load_flat(path, mmap=True)["1"]
    assert (values.data_ptr() % 8, values.tolist()) == (0, [0, 1, 2])


def test_a_path_need_not_be_utf8(tmp_path):
    path = tmp_path / os.fsdecode(b"\xff.npy")
    with pytest.raises(OSError, match="No such file"):
        rt.load(path)
    rt.save(rt.ones(1), path)
    assert rt.load(path).tolist() == [1]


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
    path.write_text("x,y\n1,2\n,\n")
    assert rt.io.load_csv(path, missing=0, keep_empty_rows=True).values.tolist() == [[1, 2], [0, 0]]


@pytest.mark.parametrize("name", ["legacy_objects.pt", "nested.safetensors"])
def test_a_mutated_file_gives_an_object_or_an_error_about_the_file(name):
    whole, random, refused = (FIXTURES / name).read_bytes(), np.random.default_rng(0), 0
    for _ in range(2000):
        data = bytearray(whole)
        for to, source in random.integers(len(whole), size=(random.integers(1, 3), 2)):
            data[to] = whole[source]
        try:
            repr(rt.load(io.BytesIO(data)))
        except rt.errors.IoError:
            refused += 1
    assert 500 < refused < 2000
