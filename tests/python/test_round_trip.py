"""load gives back what save was given, or save raises."""

import argparse
import collections
import enum
import io
import zipfile

import numpy as np
import pytest
from random_values import Values, described

import retape as rt

FORMATS = ["pytorch", "safetensors", "npz"]


def saved(value, format=None, **options):
    file = io.BytesIO()
    rt.save(value, file, format=format, **options)
    file.seek(0)
    return file


@pytest.mark.parametrize("format", FORMATS)
def test_random_values_come_back(format):
    for seed in range(400):
        value = Values(seed).value()
        assert described(rt.load(saved(value, format))) == described(value), seed


def test_every_format_flattens_alike():
    def flat(value, format):
        try:
            state = rt.io.load_flat(saved({"value": value}, format))
        except rt.errors.IoError as error:
            return str(error)
        return {k: repr(v) for k, v in state.items()}, state.metadata

    for seed in range(100):
        value = Values(seed).value()
        assert flat(value, "pytorch") == flat(value, "safetensors") == flat(value, "npz"), seed


@pytest.mark.parametrize("format", FORMATS)
def test_a_checkpoint_is_used_as_it_was_written(format):
    checkpoint = {
        "state_dict": rt.nn.BatchNorm1d(2).state_dict(),
        "losses": [0.5, 0.25],
        "classes": ["cat", "dog"],
        "scheduler": None,
        "extra": {},
        "epoch": 3,
        "done": False,
    }
    back = rt.load(saved(checkpoint, format, metadata={"run": "größe"}))
    assert described(back) == described(checkpoint)
    assert (
        back["state_dict"]._metadata[""]["version"]
        == checkpoint["state_dict"]._metadata[""]["version"]
    )
    x, y = rt.load(saved((rt.ones(1), rt.zeros(1)), format))
    assert (x.tolist(), y.tolist()) == ([1], [0])

    flat = rt.io.load_flat(saved(checkpoint, format, metadata={"run": "größe"}))
    assert list(flat)[-4:] == ["losses.0", "losses.1", "epoch", "done"]
    assert flat.metadata == {"classes.0": "cat", "classes.1": "dog", "run": "größe"}
    assert (flat["epoch"].dtype, flat["losses"][1].item()) == (rt.int64, 0.25)
    again = rt.load(saved(flat, format))
    assert (type(again), list(again), again.metadata) == (type(flat), list(flat), flat.metadata)


@pytest.mark.parametrize("format", FORMATS)
def test_training_resumes_with_the_same_bits(format):
    def make():
        net = rt.nn.Sequential(rt.nn.Linear(2, 3), rt.nn.BatchNorm1d(3))
        adam = rt.optim.Adam(net.parameters(), 0.1)
        return net, adam, rt.optim.lr_scheduler.StepLR(adam, 3)

    def train(net, adam, schedule):
        for _ in range(2):
            adam.zero_grad()
            net(rt.arange(8.0).view(4, 2)).pow(3).sum().backward()
            adam.step()
            schedule.step()
        return [tensor.tolist() for tensor in net.state_dict().values()]

    first, second = make(), make()
    train(*first)
    states = rt.load(saved([part.state_dict() for part in first], format))
    for part, state in zip(second, states, strict=True):
        part.load_state_dict(state)
    assert train(*second) == train(*first)


@pytest.mark.parametrize("format", FORMATS)
def test_map_location_keeps_ties_and_leaves(format):
    weight = rt.nn.Parameter(rt.ones(2, 2))
    moves = []
    file = saved({"weight": weight, "row": weight.detach()[1]}, format)
    back = rt.load(file, lambda storage, location: moves.append(location) or storage.clone())
    back["row"].zero_()
    assert (back["weight"].tolist(), moves) == ([[1, 1], [0, 0]], ["cpu"])
    assert isinstance(back["weight"], rt.nn.Parameter)
    assert back["weight"].is_leaf and back["weight"].requires_grad


@pytest.mark.parametrize("format", FORMATS)
def test_a_file_has_no_element_that_its_tensors_do_not_show(format):
    table = rt.arange(4000, dtype=rt.int64).view(1000, 4) + 0x5EC2E7000000
    hidden = table[500, 3].numpy().tobytes()
    columns = saved([table[:, 0], table[:, 1]], format).getvalue()
    assert hidden not in columns
    assert len(columns) < 2 * 8000 + 2000
    assert hidden not in saved([table[:, :2], table[:, 1:3]], format).getvalue()


@pytest.mark.parametrize("format", FORMATS)
def test_a_long_list_of_numbers_is_not_an_entry_each(format):
    history = {"losses": [i / 7 for i in range(300_000)], "pairs": [(i, 0.5) for i in range(9000)]}
    file = saved(history, format)
    assert rt.load(file) == history
    if format != "safetensors":
        assert len(zipfile.ZipFile(file).namelist()) <= 3


def test_numpy_sees_each_name_of_a_nested_archive():
    weight, names = rt.ones(2), np.array(["cat", "dog"])
    model = {"weight": weight, "tied": weight}
    value = {"best": model, "last": model, "losses": [0.5, 2.0], "names": names, "epoch": 3}
    with np.load(saved(value | {"none": None}, "npz")) as archive:
        assert {name: archive[name].tolist() for name in archive} == {
            **{f"{part}.{name}": [1, 1] for part in ("best", "last") for name in model},
            "losses": [0.5, 2],
            "names": ["cat", "dog"],
            "epoch": 3,
        }


def test_a_structure_never_hides_what_another_program_changed():
    def edited(value, **arrays):
        file, original = io.BytesIO(), saved(value, "npz")
        with np.load(original) as archive:
            np.savez(file, **{k: v for k, v in ({**archive} | arrays).items() if v is not None})
        with zipfile.ZipFile(file, "a") as archive:
            archive.comment = zipfile.ZipFile(original).comment
        return io.BytesIO(file.getvalue())

    x, zeros = rt.ones(2), np.zeros(2, np.float32)
    value = {"a": x, "same": x, "tied": x.detach(), "epoch": 3}
    back = rt.load(edited(value, tied=zeros, epoch=np.int64(4)))
    assert (back["a"].tolist(), back["tied"].tolist(), back["epoch"]) == ([1, 1], [0, 0], 4)
    for change, text in [
        ({"new": zeros}, 'no place for the entry "new"'),
        ({"tied": None}, 'no longer has the entry "tied"'),
        ({"same": zeros}, '"same" is no longer the same as "a"'),
        ({"epoch": zeros}, '"epoch" no longer has its dtype'),
    ]:
        with pytest.raises(OSError, match=f"{text}.*load_flat"):
            rt.load(edited(value, **change))
        assert rt.io.load_flat(edited(value, **change))["a"].tolist() == [1, 1]


def test_subclasses_come_back_as_their_plain_types():
    point = collections.namedtuple("Point", "x y")(1, 2)
    back = rt.load(saved([point, collections.UserDict(a=1), rt.ones(2).max(0)]))
    assert [type(item) for item in back] == [tuple, dict, tuple]
    assert back[:2] == [(1, 2), {"a": 1}]
    members = [enum.IntEnum("Size", "S").S, enum.Enum("Mode", {"FAST": "fast"}, type=str).FAST]
    assert described(rt.load(saved(members))) == described([1, "fast"])


@pytest.mark.parametrize("ending", ["pt", "safetensors", "npz"])
def test_what_load_could_not_give_back_leaves_the_old_file(ending, tmp_path):
    path, cycle, deep = tmp_path / f"a.{ending}", [], "leaf"
    cycle.append(cycle)
    tagged = type("Tagged", (dict,), {})()
    tagged.best = 0.9
    length = type("Length", (float,), {})(2)
    length.unit = "m"
    for _ in range(200):
        deep = [deep]
    rt.save(deep, path)
    for value, options, error, text in [
        ({"a": [0, argparse.Namespace(b=object())]}, {}, TypeError, "a.1.b is a object"),
        (np.random.default_rng(), {}, TypeError, "bit_generator.state"),
        (np.ones(1).view(type("Metres", (np.ndarray,), {})), {}, TypeError, "numpy.asarray"),
        (length, {}, TypeError, "would lose its attribute unit"),
        (tagged, {}, TypeError, "would lose its attribute best"),
        (rt.nn.ReLU(), {}, TypeError, r"state_dict\(\)"),
        ({"a": np.ma.masked_array([1.0], mask=[True])}, {}, TypeError, "masked"),
        (cycle, {}, ValueError, "contains itself"),
        ([deep], {}, ValueError, "more than 200 deep"),
        ([0.5] * 20_000_001, {}, ValueError, "which load refuses"),
        ({}, {"metadata": {"a": 1}}, TypeError, "expected a str"),
        ({}, {"metadata": {"retape-structure": ""}}, ValueError, "for itself"),
        ({}, {"format": "hdf5"}, ValueError, "safetensors"),
        ({"a": rt.ones(1)}, {"format": "npy"}, ValueError, "nothing around it"),
    ]:
        with pytest.raises(error, match=text):
            rt.save(value, path, **options)
    assert (rt.load(path), list(tmp_path.iterdir())) == (deep, [path])


def test_the_ending_decides_and_pytorchs_format_is_the_default(tmp_path):
    def start(name, **options):
        rt.save(rt.ones(1), tmp_path / name, **options)
        assert rt.load(tmp_path / name).tolist() == [1]
        return (tmp_path / name).read_bytes()[:64]

    for name in "a", "a.ckpt", "a.bin", "a.pth.tar":
        assert b"data.pkl" in start(name)
    assert b"data.pkl" in saved(1).getvalue()
    assert start("a.SafeTensors")[8:9] == b"{"
    assert b"data.pkl" in start("a.pkl", format="pytorch")
    with pytest.raises(ValueError, match=r"\.onnx names a format that save does not write"):
        start("a.onnx")
